//! The features of GeoJSON, whose properties are a row and whose geometry is its box.

use anyhow::{Context, Result, ensure};

use super::values::{self, Member};
use crate::messages::show;

const WHAT_IS_READ: &str = "only boxes and polygons with four corners are read";
/// A ring names its first corner again at the end.
const RING_POSITIONS: usize = 5;

/// The properties of a feature, its `geometry`, its `bbox`, and any members of the writer's own.
pub(super) fn fields(feature: &str) -> Result<Vec<Member<'_>>> {
    // GDAL keeps the column of a CSV that it has made the geometry from.
    let renamed = |(key, value)| match key == "geometry" {
        true => ("properties.geometry".into(), value),
        false => (key, value),
    };
    let mut fields: Vec<Member> = vec![];
    for (key, value) in values::members(feature)? {
        match (&*key, value) {
            ("type" | "id", _) | ("properties" | "bbox", "null") => {}
            ("properties", _) => fields.extend(values::members(value)?.into_iter().map(renamed)),
            _ => fields.push((key, value)),
        }
    }
    Ok(fields)
}

/// The x and y of each position on a polygon's ring, the closing one included.
pub(super) fn ring(geometry: &str) -> Result<Vec<&str>> {
    let members = values::members(geometry)?;
    let shape =
        values::unquoted(values::get(&members, "type").context("its geometry has no type")?);
    ensure!(
        matches!(shape, "Polygon" | "MultiPolygon"),
        "its geometry is a {}, but {WHAT_IS_READ}",
        show(shape)
    );
    let mut items = list(values::get(&members, "coordinates").unwrap_or("[]"))?;
    // GIS programs save every polygon of a layer as a MultiPolygon, if any is one.
    if shape == "MultiPolygon" {
        ensure!(items.len() == 1, "its geometry has {} parts, but {WHAT_IS_READ}", items.len());
        items = list(items[0])?;
    }
    ensure!(!items.is_empty(), "its polygon is empty");
    ensure!(items.len() == 1, "its polygon has a hole, but {WHAT_IS_READ}");
    let mut numbers = vec![];
    for position in list(items[0])? {
        // A height may follow.
        let axes = list(position)?;
        let flat = axes.get(..2).with_context(|| format!("{} is no position", show(position)))?;
        numbers.extend(flat.iter().copied().map(values::unquoted));
    }
    let value = |at: usize| values::number(numbers[at]).ok().map(f64::to_bits);
    let count = numbers.len() / 2;
    let is_closed = count > 1 && (0..2).all(|axis| value(axis) == value(2 * count - 2 + axis));
    ensure!(is_closed, "its polygon does not end where it starts, as GeoJSON requires");
    ensure!(count == RING_POSITIONS, "its polygon has {} corners, but {WHAT_IS_READ}", count - 1);
    Ok(numbers)
}

fn list(coordinates: &str) -> Result<Vec<&str>> {
    let items = values::list(coordinates).ok();
    items
        .with_context(|| format!("its coordinates have {} where a list belongs", show(coordinates)))
}
