"""Compression with Zstandard. A dictionary of the words that all bodies of a kind share makes it pay on small ones."""

import zstandard

_LEVEL = 2


class Packer:
    def __init__(self, words: bytes) -> None:
        """What was packed with some words can only be unpacked with the very same."""
        self._words = zstandard.ZstdCompressionDict(words, zstandard.DICT_TYPE_RAWCONTENT)
        self._words.precompute_compress(level=_LEVEL)

    def pack(self, data: bytes) -> bytes:
        return zstandard.ZstdCompressor(_LEVEL, self._words).compress(data)

    def unpack(self, packed: bytes) -> bytes:
        return zstandard.ZstdDecompressor(self._words).decompress(packed)

    def unpack_all(self, packed: bytes) -> bytes:
        """Bodies that were packed one by one and joined, in one call."""
        return zstandard.ZstdDecompressor(self._words).decompressobj(read_across_frames=True).decompress(packed)
