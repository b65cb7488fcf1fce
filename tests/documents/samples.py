"""Small files, made on the spot."""

import io
import zipfile

import docx
from pypdf import PdfReader, PdfWriter

from fourfold.adapters.files.formats import load


def text_of(name, data):
    return load(name, data.encode() if isinstance(data, str) else data).documents[0].text


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def word(body):
    """A Word file whose body is this XML."""
    blank, packed = zipfile.ZipFile(io.BytesIO(saved(docx.Document()))), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in blank.namelist():
            archive.writestr(name, blank.read(name).replace(b"<w:body>", b"<w:body>" + body.encode()))
    return packed.getvalue()


def shown(x, y, text, size=10, style=""):
    return f"q BT {style} /F1 {size} Tf {x} {y} Td ({text}) Tj ET Q\n"


def rows_at(y, *rows, columns=(60, 160, 260)):
    cells = ((x, y - 16 * n, cell) for n, row in enumerate(rows) for x, cell in zip(columns, row, strict=True))
    return "".join(shown(*cell) for cell in cells if cell[2])


SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q\n"


def pdf(*pages, annotations="", password=None):
    """Each page is its drawing operators."""
    font = "/Resources << /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for n, page in enumerate(pages):
        box = f"/MediaBox [0 0 612 792] /Annots [{annotations}]"
        objects.append(f"<< /Type /Page /Parent 2 0 R {box} /Contents {4 + 2 * n} 0 R {font} >>")
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    file, places = "%PDF-1.4\n", ""
    for number, body in enumerate(objects, 1):
        places += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer << /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF\n"
    data = f"{file}xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{places}{trailer}".encode()
    if password is None:
        return data
    writer = PdfWriter(clone_from=PdfReader(io.BytesIO(data)))
    writer.encrypt(password)
    writer.write(locked := io.BytesIO())
    return locked.getvalue()
