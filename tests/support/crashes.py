"""A store whose process dies after a given number of writes."""


class Crash(BaseException):
    pass


class Fuse:
    def __init__(self, store, monkeypatch):
        self.writes_left, self._request = 0, store._request
        monkeypatch.setattr(store, "_request", self._dying)

    async def _dying(self, subject, data, headers):
        reply = await self._request(subject, data, headers)
        if ".GET." not in subject and ".INFO." not in subject:
            self.writes_left -= 1
            if not self.writes_left:
                raise Crash
        return reply
