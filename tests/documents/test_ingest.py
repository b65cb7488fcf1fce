import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fourfold.adapters.files.formats import load
from fourfold.adapters.files.process import FileReader
from fourfold.cli.main import app
from fourfold_schemas.documents import Document, Listed, Shelved
from tests.documents.samples import SCAN, pdf, shown

FILES = {"docs/fees.md": "Wires cost 15 dollars.", "docs/faq/hours.md": "We open at nine.", "docs/old.txt": "Obsolete."}


class Site:
    """Files in a folder, and a collection."""

    def __init__(self, root, client, collection, url):
        self.root, self.client, self.collection, self.url = root, client, collection, url

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def ingest(self, *arguments, at="."):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root / at)
            return CliRunner().invoke(app, ["ingest", self.collection, *arguments], env={"FOURFOLD_URL": self.url})

    def ids(self):
        return sorted(listed.id for listed in self.client.documents(self.collection).documents)


@pytest.fixture
def site(tmp_path, client, session, service, monkeypatch):
    async def read_here(self, tenant, name, data):
        return load(name, data)

    monkeypatch.setattr(FileReader, "read", read_here)  # A process for each of these runs would take seconds.
    site = Site(tmp_path.resolve() / "site", client, session, service.url)
    site.write(FILES)
    return site


def test_a_folder_is_the_same_from_any_working_folder_and_after_a_move(site):
    site.ingest("docs")
    for path, at in [(".", "docs"), ("..", "docs/faq"), ("site/docs", ".."), (str(site.root / "docs"), "/")]:
        assert site.ingest(path, "--sync", at=at).stdout == "0 stored, 3 unchanged.\n"
    site.root = Path(shutil.move(site.root, site.root.with_name("moved")))
    (site.root / "docs/old.txt").unlink()
    assert site.ingest(".", "--sync", at="docs").stdout == "0 stored, 2 unchanged, 1 deleted.\n"


def test_sync_takes_out_renamed_deleted_and_emptied_files_and_nothing_else(site):
    site.write(
        {"docs/a.jsonl": '{"id": "x", "text": "X"}\n{"id": "y", "text": "Y"}', "docs/b.pdf": pdf(shown(9, 9, "B"))}
    )
    site.write({"docs-2/other.md": "Another folder."})
    site.ingest("docs", "docs-2")
    site.client.put_documents(site.collection, [{"id": "docs/sent.md", "text": "Through the API."}])
    (site.root / "docs/fees.md").rename(site.root / "docs/prices.md")
    shutil.rmtree(site.root / "docs/faq")
    site.write({"docs/a.jsonl": '{"id": "y", "text": "Y"}', "docs/b.pdf": "Half written", "docs/old.txt": ""})
    assert site.ingest("dosc", "--sync").exit_code == 1
    assert "deleted" not in site.ingest("docs").stdout
    assert site.ingest("docs", "--sync").stdout == "0 stored, 2 unchanged, 4 deleted, 2 unreadable.\n"
    assert site.ids() == ["docs-2/other.md", "docs/b.pdf", "docs/prices.md", "docs/sent.md", "y"]


def test_a_missing_folder_deletes_nothing(site):
    site.ingest("docs")
    shutil.rmtree(site.root / "docs")
    assert site.ingest("docs", "--sync").exit_code == 1
    assert site.ids() == sorted(FILES)


def test_two_folders_with_the_same_file_names_stay_apart(site):
    site.write({"de/fees.md": "Eine Überweisung kostet 15 Euro."})
    for folder in ("docs", "de", "docs", "de"):
        site.ingest(".", "--sync", at=folder)
    assert site.ids() == [str(site.root / "de/fees.md"), "faq/hours.md", "fees.md", "old.txt"]


@pytest.mark.parametrize("prefixes", [["docs/"], [""], ["site/docs/"], ["{root}/docs/"], ["docs/", "site/docs/"]])
def test_documents_that_record_no_origin_are_recognised_by_their_ids(site, prefixes, monkeypatch):
    prefixes = [prefix.format(root=site.root) for prefix in prefixes]
    old = [{"id": prefix + name[5:], "text": text} for prefix in prefixes for name, text in FILES.items()]
    others = ["faq-17", "README.md"]
    site.client.put_documents(site.collection, [*old, *({"id": id, "text": "Other."} for id in others)])
    listed = Listed.of  # Version 0.1 stored no `origin` at all.
    monkeypatch.setattr(Listed, "of", lambda one: listed(one if one.origin else Document(id=one.id, text=one.text)))
    (site.root / "docs/old.txt").unlink()
    site.write({"docs/new.md": "New.", "README.md": "Beside the folder."})
    assert [site.ingest("..", *flags, at="docs/faq").exit_code for flags in ([], ["--sync"])] == [0, 0]
    assert site.ids() in [sorted([f"{one}fees.md", f"{one}faq/hours.md", f"{one}new.md", *others]) for one in prefixes]


def test_a_document_from_the_api_is_told_from_one_whose_origin_is_unknown():
    old = '{"version": 1, "at": "2027-01-01T00:00:00Z", "document": {"id": "a", "title": null, "text": ""}}'
    stored = Shelved.model_validate_json(old)
    assert Listed.of(stored.document).origin is None
    assert Listed.of(Shelved.model_validate_json(stored.model_dump_json()).document).origin == ""


def test_flags_give_links_and_metadata_and_a_files_own_win(site):
    site.write({"docs/faq/a b.md": "---\naudience: staff\n---\nA", "docs/scan.pdf": pdf(shown(9, 9, "B"), SCAN)})
    flags = "--url https://a.example/{page} --metadata audience=public --metadata tag=a --metadata tag=b"
    result = site.ingest("docs", *flags.split())
    assert (result.exit_code, result.stdout) == (0, "5 stored, 1 read in part.\n")
    assert "docs/scan.pdf: Scanned pages were not read" in result.stderr
    document = site.client.document(site.collection, "docs/faq/a b.md")
    assert (document.url, document.metadata) == (
        "https://a.example/faq/a%20b",
        {"audience": "staff", "tag": ["a", "b"]},
    )


def test_an_upload_takes_a_link_and_metadata_and_says_what_was_not_read(site):
    changed = site.client.put_file(site.collection, "a.pdf", pdf(shown(9, 9, "B"), SCAN), "https://a.example", {"n": 2})
    assert "page 2" in changed.warnings[0]
    [listed] = site.client.documents(site.collection).documents
    assert (listed.url, listed.metadata) == ("https://a.example", {"n": 2})
