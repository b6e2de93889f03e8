//! What a file's name promises about its contents.

use std::path::Path;

use anyhow::{Result, ensure};

use super::FileFormat;
use crate::paths::has_unpacked_extension;

const JSON_VALUE: &str = "json geojson";
const JSON_LINES: &str = "jsonl ndjson geojsonl";
const GEOJSON: &str = "geojson geojsonl";
const COMPRESSED: &str = "gzip tgz bz2 xz lzma lz4 zst zstd br z zip 7z rar tar";
const NOT_WRITTEN: &str = "xlsx xlsm xlsb xls ods numbers parquet pq feather arrow ipc orc avro \
    npy npz pkl pickle pt pth h5 hdf5 mat rds db sqlite sqlite3 duckdb gpkg \
    shp kml kmz xml yaml yml html htm pdf docx svg png jpg jpeg tif tiff bmp gif webp mp4 avi";

fn is_among(path: &Path, extensions: &str) -> bool {
    extensions.split(' ').any(|known| has_unpacked_extension(path, known))
}

pub(super) fn format_of(path: &Path) -> Option<FileFormat> {
    use FileFormat::{Csv, Json};
    let known = [("csv tsv", Csv), (JSON_VALUE, Json), (JSON_LINES, Json)];
    known.into_iter().find(|(names, _)| is_among(path, names)).map(|(_, format)| format)
}

/// Whether the name says that the file is one JSON value, and so not empty.
pub(super) fn promises_one_value(path: &Path) -> bool {
    is_among(path, JSON_VALUE)
}

/// Refuses a name for the output that promises a format which is never written.
pub(crate) fn expect_plain_text(output: &Path) -> Result<()> {
    let name = output.display();
    ensure!(
        !is_among(output, COMPRESSED),
        "the output is not compressed in that way, so it cannot be called {name}: \
         end its name in .gz for gzip, or compress it afterwards"
    );
    ensure!(
        !is_among(output, NOT_WRITTEN),
        "{name} names a format that is not written: \
         save the output as .csv, .json or .txt, whichever it is, and convert that"
    );
    Ok(())
}

/// Refuses a name that promises another kind of JSON.
pub(super) fn expect_json_to_suit(output: &Path, is_lines: bool, is_geojson: bool) -> Result<()> {
    let name = output.display();
    let (kind, wrong) = if is_lines { ("is", JSON_VALUE) } else { ("is not", JSON_LINES) };
    ensure!(
        !is_among(output, wrong),
        "the output {kind} JSON Lines, so it cannot be called {name}"
    );
    ensure!(
        is_geojson || !is_among(output, GEOJSON),
        "the output is not GeoJSON, so it cannot be called {name}"
    );
    Ok(())
}

/// Refuses a name that promises tabs for a table that has none.
pub(crate) fn expect_no_promise_of_tabs(output: &Path) -> Result<()> {
    ensure!(
        !is_among(output, "tsv"),
        "the output is not separated by tabs, so it cannot be called {}: end its name in .csv",
        output.display()
    );
    Ok(())
}
