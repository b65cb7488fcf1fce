from fourfold.adapters.jetstream.state_cache import StateCache

MB = 2**20


def test_huge_states_push_out_only_each_other():
    cache = StateCache(64 * MB, lambda size: size)
    cache.update({f"small{n}": MB for n in range(60)})
    cache.update({"huge": 30 * MB, "vast": 900 * MB})
    assert set(cache) == {"vast", *(f"small{n}" for n in range(60))}


def test_a_state_that_grows_or_shrinks_is_kept_once():
    cache = StateCache(64 * MB, lambda size: size)
    for size in (MB, 30 * MB, 2 * MB):
        cache["s"] = size
        assert list(cache.items()) == [("s", size)]
    del cache["s"]
    assert cache.get("s") is None
