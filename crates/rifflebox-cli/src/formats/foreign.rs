//! Files that are not read, known by how they start, so that a refusal can say what to do.

use anyhow::{Result, bail};

const EXPORT: &str = "export the table as CSV";
const EXPORT_LAYER: &str = "export the boxes as GeoJSON or CSV";
const UNPACK: &str = "unpack it first, since only gzip is read";
const NO_RESULTS: &str = "pass the boxes that a detector found in it";

/// How a file starts, what it then is, and the way out.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"PAR1\x15", "Parquet", EXPORT),
    (b"ARROW1\0", "Arrow (Feather)", EXPORT),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook or another Office file", EXPORT),
    (b"\x89HDF", "HDF5", EXPORT),
    (b"\x80\x04\x95", "a Python pickle", EXPORT),
    (b"\x80\x05\x95", "a Python pickle", EXPORT),
    (b"SQLite format 3\0", "an SQLite database or a GeoPackage", EXPORT_LAYER),
    (b"\0\0\x27\x0a", "a shapefile", EXPORT_LAYER),
    (b"\x1e{", "a JSON text sequence", "save it as JSON Lines (.geojsonl) or as .geojson"),
    (b"<?xml", "XML", "convert the boxes to CSV or JSON"),
    (b"<annotation", "XML", "convert the boxes to CSV or JSON"),
    (b"\x93NUMPY", "a NumPy array", "save boxes as CSV, or pass a head to rifflebox detect"),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"BZh", "compressed with bzip2", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (b"\x89PNG", "a picture", NO_RESULTS),
    (b"\xff\xd8\xff", "a picture", NO_RESULTS),
    (b"II*\0", "a picture", NO_RESULTS),
    (b"MM\0*", "a picture", NO_RESULTS),
];

/// Zip archives, by the name of a file that they hold.
const ARCHIVES: &[(&[u8], &str, &str)] = &[
    (b"xl/workbook.", "an Excel workbook", EXPORT),
    (b"opendocument.spreadsheet", "an OpenDocument spreadsheet", EXPORT),
    (b".npy", "a NumPy archive (.npz)", EXPORT),
];
const TAR_MARK_OFFSET: usize = 257;

pub(crate) fn expect_text(bytes: &[u8]) -> Result<()> {
    let is_zip = bytes.starts_with(b"PK\x03\x04");
    let archive =
        ARCHIVES.iter().find(|(name, ..)| is_zip && memchr::memmem::find(bytes, name).is_some());
    if let Some((_, kind, advice)) =
        archive.or_else(|| SIGNATURES.iter().find(|(start, ..)| bytes.starts_with(start)))
    {
        bail!("it is {kind}, which is not read: {advice}");
    }
    if bytes.get(TAR_MARK_OFFSET - 1..).is_some_and(|rest| rest.starts_with(b"\0ustar")) {
        bail!("it is a tar archive, which is not read: unpack it first");
    }
    // A byte-order mark, or letters of ASCII with a zero beside each.
    let has_zeros = matches!(bytes, [_, 0, _, 0, ..] | [0, _, 0, _, ..]) && bytes[..2] != [0, 0];
    if has_zeros || matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        bail!("it is UTF-16, which is not read: save it in UTF-8");
    }
    Ok(())
}
