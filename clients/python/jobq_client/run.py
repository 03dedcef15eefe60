"""The command of a function's task. The work is in a module that a warm start can preload."""

from jobq_client import runner

if __name__ == "__main__":
    runner.main()
elif __name__ == "__mp_main__":
    runner.prepare_child(globals())
