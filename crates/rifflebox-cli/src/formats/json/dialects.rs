//! The kinds of JSON record, and which keys each has for the box, the score and the labels.

use anyhow::Result;
use rifflebox::BoxFormat;

use super::document::Document;
use super::geojson;
use super::values::{self, Member};
use crate::collector::Request;
use crate::formats::table::ColumnArguments;

/// Keys whose object holds the box's numbers by name, as in Ultralytics' `to_json`.
const NESTING_KEYS: [&str; 2] = ["box", "bbox"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// `image_id`, `category_id`, `score`, and `bbox` or, from Ultralytics' oriented models, `poly`.
    Coco,
    GeoJson,
    /// Keys with the names that the columns of a table have.
    Table,
}

impl Dialect {
    /// The first record decides. It also settles whatever of `request` and `named` is left open.
    pub(super) fn settle(
        document: &Document,
        request: &mut Request,
        named: &mut ColumnArguments,
    ) -> Result<Self> {
        let first = document.records.first();
        let members = first.map_or(Ok(vec![]), |record| values::members(record))?;
        let starts = |key, sign| values::get(&members, key).is_some_and(|it| it.starts_with(sign));
        let has = |key| values::get(&members, key).is_some();
        let is_feature = values::get(&members, "type") == Some("\"Feature\"");
        let dialect = if is_feature || values::get(&document.wrapper, "features").is_some() {
            Self::GeoJson
        } else if first.is_none()
            || has("image_id") && (has("bbox") && !starts("bbox", '{') || starts("poly", '['))
        {
            Self::Coco
        } else {
            return Ok(Self::Table);
        };

        if named.box_columns.is_empty() {
            let (key, box_format) = match dialect {
                Self::GeoJson if has("bbox") && !starts("geometry", '{') => {
                    ("bbox", BoxFormat::Xyxy)
                }
                Self::GeoJson => ("geometry", BoxFormat::Quad),
                _ if has("poly") && !has("bbox") => ("poly", BoxFormat::Quad),
                _ => ("bbox", BoxFormat::Xywh),
            };
            named.box_columns.push(key.into());
            request.box_format.get_or_insert(box_format);
        }
        if dialect == Self::Coco || first.is_none() {
            named.score_column.get_or_insert("score".into());
        }
        // A `file_name` beside it would leave open which of the two is renamed.
        if dialect == Self::Coco && request.untile && named.image_column.is_empty() {
            named.image_column.push("image_id".into());
        }
        Ok(dialect)
    }

    /// The keys that are known to be no labels, whatever they hold.
    pub(super) fn ordinary_keys(self) -> &'static str {
        match self {
            Self::Coco => {
                "id area iscrowd ignore segmentation keypoints num_keypoints supercategory"
            }
            _ => "",
        }
    }

    /// A record as a flat row.
    pub(super) fn fields(self, record: &str) -> Result<Vec<Member<'_>>> {
        match self {
            Self::Coco => values::members(record),
            Self::GeoJson => geojson::fields(record),
            Self::Table => {
                let mut fields = vec![];
                for (key, value) in values::members(record)? {
                    match NESTING_KEYS.contains(&&*key) && value.starts_with('{') {
                        true => fields.extend(values::members(value)?),
                        false => fields.push((key, value)),
                    }
                }
                Ok(fields)
            }
        }
    }
}
