"""Workers that dial in, with files down the pipe. It needs no root."""

from slow_link import SlowLink


class Far:
    """Starts workers that reach the queue by SSH on loopback, and do not look at its storage."""

    def __init__(self, queue, sshd):
        self.queue = queue
        self.sshd = sshd
        self.link = SlowLink(sshd)

    def words(self, host, *args):
        address = self.sshd.url(self.queue.path)
        return ["--queue", address, "--storage", "/nowhere", "--folder", host, *args]

    def worker(self, *args, host="far", **options):
        return self.queue.worker(*self.words(host, *args), env=self.sshd.env, **options)

    def work(self, *args, host="far"):
        return self.queue.work(*self.words(host, *args), env=self.sshd.env)

    def copies(self, pattern, host="far"):
        return sorted(path.name for path in (self.queue.folder / host).glob(f"files/*/{pattern}"))
