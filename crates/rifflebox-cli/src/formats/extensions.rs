//! What a file's name promises about its contents.

use std::path::Path;

use anyhow::{Result, ensure};

use super::FileFormat;
use crate::paths::has_extension;

const COMPRESSED: &str = "gz gzip tgz bz2 xz lzma lz4 zst zstd br z zip 7z rar tar";
const NOT_WRITTEN: &str = "xlsx xlsm xlsb xls ods numbers parquet pq feather arrow ipc orc avro \
    npy npz pkl pickle pt pth h5 hdf5 mat rds db sqlite sqlite3 duckdb jsonl ndjson geojson gpkg \
    shp kml kmz xml yaml yml html htm pdf docx svg png jpg jpeg tif tiff bmp gif webp mp4 avi";

pub(super) fn format_of(path: &Path) -> Option<FileFormat> {
    let known = [("csv", FileFormat::Csv), ("tsv", FileFormat::Csv), ("json", FileFormat::Coco)];
    known.into_iter().find(|(name, _)| has_extension(path, name)).map(|(_, format)| format)
}

/// Refuses a name for the output that promises a format which is never written.
pub(crate) fn expect_plain_text(output: &Path) -> Result<()> {
    let is_among = |list: &str| list.split(' ').any(|known| has_extension(output, known));
    let name = output.display();
    ensure!(
        !is_among(COMPRESSED),
        "the output is not compressed, so it cannot be called {name}: \
         compress it afterwards, or pipe standard output to a program such as gzip"
    );
    ensure!(
        !is_among(NOT_WRITTEN),
        "{name} names a format that is not written: \
         save the output as .csv, .json or .txt, whichever it is, and convert that"
    );
    Ok(())
}

/// Refuses a name that promises tabs for a table that has none.
pub(crate) fn expect_no_promise_of_tabs(output: &Path) -> Result<()> {
    ensure!(
        !has_extension(output, "tsv"),
        "the output is not separated by tabs, so it cannot be called {}: end its name in .csv",
        output.display()
    );
    Ok(())
}
