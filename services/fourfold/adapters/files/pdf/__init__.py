"""PDF: PDFium gives each character and line with its place, and these modules put them in reading order."""
