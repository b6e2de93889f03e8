//! Writes files of each format, in a spelling chosen at random.

use fastrand::Rng;

use crate::npy::npy;
use Format::*;

/// Each row carries this and its number, in a field that passes through.
pub(super) const TAG: &str = "row";

/// Separated by `|`.
const ODD_FIELDS: &str = "|0|-0|-1|1e308|-1e308|1e999|5e-324|NaN|Infinity|-Infinity|nan|null|true|\
    1,234|1.234|18446744073709551616|4294967296|\"|\"\"|\"1\"|\"a\nb\"|\"\\ud800\"|[]|{}|((1,),)|\
    Total|score|x1|angle|a b|<&>|e\u{301}|\u{1b}|P__1__0___0|P__1e-308__9___9|P__0.5__1e308___0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Csv,
    /// With each box as a list in one field.
    PackedCsv,
    Headerless,
    Coco,
    /// Under `annotations`, with Ultralytics' `poly` for a box.
    OrientedCoco,
    JsonLines,
    GeoJson,
    Dota,
    UprightDota,
    /// The same lines without a tag, read with the images as classes.
    Map,
    Yolo,
}

impl Format {
    pub(super) const ALL: [Self; 11] = [
        Csv,
        PackedCsv,
        Headerless,
        Coco,
        OrientedCoco,
        JsonLines,
        GeoJson,
        Dota,
        UprightDota,
        Map,
        Yolo,
    ];

    /// What it cannot be read without.
    pub(super) fn flags(self) -> &'static str {
        match self {
            PackedCsv => "--box-format xyxy",
            Headerless => {
                "--box-columns 3,4,5,6 --box-format xyxy --image-column 2 --ignore-column 1"
            }
            Map => "--file-format map",
            _ => "",
        }
    }
}

pub(super) struct Row {
    tag: String,
    image: &'static str,
    corners: [f64; 4],
    score: f64,
}

pub(super) fn plain_csv(rows: &[Row]) -> String {
    let line = |Row { tag, image, corners: [x1, y1, x2, y2], score }: &Row| {
        format!("{tag},{image},{x1},{y1},{x2},{y2},{score}\n")
    };
    format!("tag,image,x1,y1,x2,y2,score\n{}", rows.iter().map(line).collect::<String>())
}

pub(super) struct Writer {
    rng: Rng,
    /// The share of fields that give way to an odd one.
    oddity: f32,
}

impl Writer {
    pub(super) fn valid(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), oddity: 0.0 }
    }

    pub(super) fn careless(seed: u64) -> Self {
        Self { oddity: [0.005, 0.02, 0.08][seed as usize % 3], ..Self::valid(seed) }
    }

    pub(super) fn rows(&mut self) -> Vec<Row> {
        let count = self.rng.usize(1..8);
        let row = |number| {
            let [x, y, w, h] = [0..4, 0..4, 4..9, 4..9].map(|range| f64::from(self.rng.u8(range)));
            Row {
                tag: format!("{TAG}{number}"),
                image: self.one_of(["P__1__0___0", "P__0.5__2___2", "é"]),
                corners: [x, y, x + w, y + h],
                score: f64::from(self.rng.u8(1..9)) / 8.0,
            }
        };
        (0..count).map(row).collect()
    }

    pub(super) fn results(&mut self, format: Format, rows: &[Row]) -> String {
        let text = match format {
            Csv | PackedCsv | Headerless => self.csv(rows, format),
            Coco | OrientedCoco | JsonLines | GeoJson => self.json(rows, format),
            Dota | UprightDota | Map => self.dota(rows, format),
            Yolo => self.yolo(rows),
        };
        let text = text.replace('\n', self.one_of(["\n", "\r\n", "\r", "\n\n", " \n"]));
        let text = if self.rng.bool() { text.trim_end() } else { &text };
        format!("{}{text}", self.one_of(["", "\u{feff}"]))
    }

    fn csv(&mut self, rows: &[Row], format: Format) -> String {
        let (separator, mark) = self.one_of([(",", "."), (";", ","), (";", "."), ("\t", ".")]);
        let header = match format {
            Csv => self.one_of(["tag image x1 y1 x2 y2 score", "Tag File Left Top W H Conf"]),
            _ => "tag image bbox score",
        };
        let mut table = vec![header.split(' ').map(String::from).collect::<Vec<_>>()];
        for Row { tag, image, corners, score } in rows {
            let numbers = if header.contains('W') { corner_and_size(*corners) } else { *corners };
            let mut fields = vec![tag.clone(), image.to_string()];
            fields
                .extend(numbers.iter().chain([score]).map(|&n| self.number(n).replace('.', mark)));
            if format == PackedCsv {
                let list = fields.drain(2..6).collect::<Vec<_>>().join(" ").replace(mark, ".");
                fields.insert(2, format!("[{list}]"));
            }
            table.push(fields);
        }
        let mut turn = self.rng.usize(..table[0].len());
        if format == Headerless {
            table.remove(0);
            turn = 0;
        }
        let mut text = self.one_of(["", "", "Run 3\n", "\"Boxes, by score\"\n"]).to_owned();
        for mut fields in table {
            fields.rotate_left(turn);
            let dress =
                |field| self.one_of(["_", "_", " _ ", "\"_\"", " \"_\""]).replace('_', field);
            let fields = fields.iter().map(String::as_str).map(dress).collect();
            text += &(self.join(fields, separator) + "\n");
        }
        text
    }

    fn json(&mut self, rows: &[Row], format: Format) -> String {
        let record = |&Row { ref tag, image, corners: corners @ [x1, y1, x2, y2], score }: &Row| {
            let mut members = vec![
                ("tag", format!("\"{tag}\"")),
                ("image_id", format!("\"{}\"", image.replace('é', self.one_of(["é", "\\u00e9"])))),
                ("category_id", self.one_of(["1", "1.0", "\"1\""]).into()),
                ("score", self.number(score)),
                ("area", self.one_of(["1", "NaN", "[-Infinity]", "{\"score\": \"NaN\"}"]).into()),
            ];
            match format {
                Coco => members.push(("bbox", self.list(&corner_and_size(corners)))),
                OrientedCoco => {
                    members.push(("poly", self.list(&[x1, y1, x2, y1, x2, y2, x1, y2])))
                }
                JsonLines => {
                    members.extend(
                        ["x0", "y0", "x1", "y1"].into_iter().zip(corners.map(|it| self.number(it))),
                    );
                }
                _ => {
                    let ring =
                        [[x1, y1], [x2, y1], [x2, y2], [x1, y2], [x1, y1]].map(|it| self.list(&it));
                    let coordinates = format!("[[{}]]", self.join(ring.into(), ","));
                    let shape = vec![("type", "\"Polygon\"".into()), ("coordinates", coordinates)];
                    members = vec![
                        ("type", "\"Feature\"".into()),
                        ("properties", self.object(members)),
                        ("geometry", self.object(shape)),
                    ];
                }
            }
            self.object(members)
        };
        let records = rows.iter().map(record).collect();
        match format {
            JsonLines => self.join(records, "\n") + "\n",
            Coco => format!("[{}]\n", self.join(records, ",\n")),
            _ => {
                let key = if format == GeoJson { "features" } else { "annotations" };
                format!("{{\"info\": NaN, \"{key}\": [{}]}}\n", self.join(records, ",\n"))
            }
        }
    }

    fn list(&mut self, numbers: &[f64]) -> String {
        let numbers = numbers.iter().map(|&number| self.number(number)).collect();
        format!("[{}]", self.join(numbers, ","))
    }

    fn object(&mut self, members: Vec<(&str, String)>) -> String {
        let pair = |(key, value)| format!("\"{key}\": {}", self.field(value));
        let mut pairs: Vec<_> = members.into_iter().map(pair).collect();
        self.rng.shuffle(&mut pairs);
        format!("{{{}}}", pairs.join(self.one_of([",", ",\n  "])))
    }

    fn dota(&mut self, rows: &[Row], format: Format) -> String {
        let line = |&Row { ref tag, image, corners: [x1, y1, x2, y2], score }: &Row| {
            let mut corners = [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
            corners.rotate_left(self.rng.usize(..4));
            let mut fields = vec![image.to_owned(), self.number(score)];
            let corners = if format == Dota { corners.as_flattened() } else { &[x1, y1, x2, y2] };
            fields.extend(corners.iter().map(|&number| self.number(number)));
            fields.extend((format != Map).then(|| tag.clone()));
            let separator = self.one_of([" ", "\t", "  "]);
            self.join(fields, separator) + "\n"
        };
        rows.iter().map(line).collect()
    }

    /// A file is one image, so classes stand for the images, and a tracker's id for the tag.
    fn yolo(&mut self, rows: &[Row]) -> String {
        let is_oriented = self.rng.bool();
        let line = |Row { tag, image, corners, score }: &Row| {
            let [x1, y1, x2, y2] = [0, 1, 2, 3].map(|at| corners[at] / [20.0, 25.0][at % 2]);
            let mut numbers = match is_oriented {
                true => vec![x1, y1, x2, y1, x2, y2, x1, y2],
                false => vec![x1.midpoint(x2), y1.midpoint(y2), x2 - x1, y2 - y1],
            };
            numbers.push(*score);
            let mut fields = vec![image.len().to_string()];
            fields.extend(numbers.into_iter().map(|number| self.number(number)));
            fields.push(tag.replace(TAG, ""));
            let separator = self.one_of([" ", "\t", "  "]);
            self.join(fields, separator) + "\n"
        };
        rows.iter().map(line).collect()
    }

    pub(super) fn head(&mut self) -> Vec<u8> {
        let shape = [1..3, 5..9, 5..12].map(|range| self.rng.usize(range));
        let (descr, size) = self.one_of([("<f2", 2), ("<f4", 4), (">f4", 4), ("<f8", 8)]);
        // Any bits make a float, and these make large, tiny, infinite and NaN ones.
        let count = shape.iter().product::<usize>() * size;
        let data: Vec<_> = (0..count).map(|_| self.one_of([0, 0x3f, 0x40, 0x7f, 0xff])).collect();
        let order = self.one_of(["False", "True"]);
        let shape = self.join(shape.map(|extent| extent.to_string()).into(), ", ");
        npy(&self.field(descr.into()), &self.field(order.into()), &shape, &data)
    }

    fn number(&mut self, number: f64) -> String {
        match self.rng.u8(..4) {
            0 => format!("{number:e}"),
            1 => format!("{number:.4}"),
            _ => number.to_string(),
        }
    }

    fn join(&mut self, fields: Vec<String>, separator: &str) -> String {
        fields.into_iter().map(|field| self.field(field)).collect::<Vec<_>>().join(separator)
    }

    fn field(&mut self, usual: String) -> String {
        if self.rng.f32() >= self.oddity {
            return usual;
        }
        self.rng.choice(ODD_FIELDS.split('|').collect::<Vec<_>>()).unwrap().into()
    }

    fn one_of<T, const COUNT: usize>(&mut self, choices: [T; COUNT]) -> T {
        self.rng.choice(choices).unwrap()
    }
}

fn corner_and_size([x1, y1, x2, y2]: [f64; 4]) -> [f64; 4] {
    [x1, y1, x2 - x1, y2 - y1]
}
