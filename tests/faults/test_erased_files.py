import nats

from fourfold.client import Client
from fourfold.service import in_background
from fourfold.settings import Settings
from tests.support.files import readable


async def test_erased_text_is_in_no_file_though_other_messages_share_its_blocks(tmp_path):
    def holding(word):
        """Edge's large files, which are mostly holes, have a test of their own."""
        files = (path for path in tmp_path.rglob("*") if path.is_file() and path.suffix not in (".mmap", ".dat"))
        return {
            path.parts[-3] if path.suffix == ".blk" else path.name
            for path in files
            if word in readable(path.read_bytes())
        }

    with in_background(Settings(data=tmp_path, port=0)) as service, Client(service.url) as client:
        async with await nats.connect(service.nats_url) as connection:
            for subject in ("fourfold.work.waiting", "fourfold.parcels.other.s.p.0"):
                await connection.jetstream().publish(subject, b"Still wanted.")
        client.turn("large", "My word is vermilion." + "-" * 300_000, user="ada", policy={"recall": "off"})
        client.turn("small", "My word is vermilion.", user="ada")
        client.turn("asking", "What is my word?", user="ada")
        assert holding(b"vermilion") >= {"FOURFOLD_PARCELS", "FOURFOLD_LOG"}
        client.erase_user("ada")
        assert holding(b"vermilion") == set() and len(holding(b"Still wanted.")) == 2
