"""5 epochs of 3 steps, with the callback as the guide has it."""

import keras
import numpy as np
import watch
from jobq_keras import JobqCallback


class Watch(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if not watch.steps:
            self.first = watch.digest(self.model.get_weights())
            self.iterations = int(self.model.optimizer.iterations)
        self.epoch = epoch

    def on_train_batch_begin(self, batch, logs=None):
        watch.step(3 * self.epoch + batch)


keras.utils.set_random_seed(1)
x = np.random.rand(6, 3)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile("adam", "mse")
watcher, callback = Watch(), JobqCallback()
options = {"batch_size": 2, "shuffle": False, "verbose": 0, "callbacks": [callback, watcher]}
model.fit(x, x.sum(1), epochs=5, initial_epoch=callback.initial_epoch, **options)
watch.finish(
    first=watcher.first, iterations=watcher.iterations, last=watch.digest(model.get_weights())
)
