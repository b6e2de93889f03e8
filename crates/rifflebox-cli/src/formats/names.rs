//! The names that columns and keys go by.

use crate::messages::shortened;

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Left,
    Top,
    Right,
    Bottom,
    /// The left edge to COCO, the centre to YOLO.
    X,
    Y,
    CentreX,
    CentreY,
    Width,
    Height,
    Angle,
    /// With these, x1 to y2 are not edges but two corners of a quadrilateral.
    X0,
    Y0,
    X3,
    Y3,
    X4,
    Y4,
    Score,
    Image,
    /// What several images are from, beside a `Frame`.
    Video,
    Frame,
    /// These two tell images apart only where no plainer name does.
    Source,
    Timestamp,
    Class,
}

/// Names as `simplify` leaves them. Messages use the first of each role.
const NAMES: [(Role, &str); 24] = [
    (Role::Left, "x1 xmin minx left"),
    (Role::Top, "y1 ymin miny top"),
    (Role::Right, "x2 xmax maxx right"),
    (Role::Bottom, "y2 ymax maxy bottom"),
    (Role::X, "x"),
    (Role::Y, "y"),
    (Role::CentreX, "cx xc xcenter xcentre centerx centrex"),
    (Role::CentreY, "cy yc ycenter ycentre centery centrey"),
    (Role::Width, "w width"),
    (Role::Height, "h height"),
    (Role::Angle, "angle a r rot phi yaw heading deg degrees rad radians"),
    (Role::X0, "x0"),
    (Role::Y0, "y0"),
    (Role::X3, "x3"),
    (Role::Y3, "y3"),
    (Role::X4, "x4"),
    (Role::Y4, "y4"),
    (Role::Score, "score scores conf confidence prob probability"),
    (
        Role::Image,
        "image images imageid imagename imagepath imagefile img imgid imgname imgpath \
         imageindex imageidx imagenumber imagenum imageno imagefilename imageurl imgfile imgidx \
         file filename filepath fileid fname photo picture",
    ),
    (
        Role::Video,
        "video videoid videoname videopath videofile clipid clipname sequencename \
         camera cameraid cameraname",
    ),
    (
        Role::Frame,
        "frame frameid frameindex frameidx framenumber framenum frameno framenr \
         page pageid pageindex pagenumber pagenum pageno",
    ),
    (Role::Source, "source sourcefile sourcepath sourceimage path url uri"),
    (Role::Timestamp, "timestamp timestampms timestampus timestampns datetime frametime"),
    (
        Role::Class,
        "class classes classid classname cls label labels labelid labelname \
         category categoryid categoryname classindex classidx classlabel clsid labelindex catid",
    ),
];

/// Any name with one of these in it is an angle, since overlooking one gives a wrong result.
const ANGLE_WORDS: [&str; 4] = ["angle", "theta", "rotation", "orientation"];

impl Role {
    pub(super) fn of(name: &str) -> Option<Self> {
        let name = simplify(name);
        let listed = NAMES.iter().find(|(_, names)| is_among(&name, names));
        listed.map(|&(role, _)| role).or_else(|| {
            let name = name.replace("rectangle", "");
            ANGLE_WORDS.iter().any(|word| name.contains(word)).then_some(Self::Angle)
        })
    }

    /// Whether it is a position or a side of a box.
    pub(super) fn is_coordinate(self) -> bool {
        use Role::*;
        !matches!(self, Angle | Score | Image | Video | Frame | Source | Timestamp | Class)
    }

    pub(super) fn usual_name(self) -> &'static str {
        let names = NAMES.iter().find(|(role, _)| *role == self);
        names.and_then(|(_, names)| names.split(' ').next()).expect("every role has a name")
    }
}

pub(super) fn is_known(name: &str) -> bool {
    Role::of(name).is_some()
}

/// Drops letter case, what joins words, and the `#` that `numpy.savetxt` puts before a header.
pub(super) fn simplify(name: &str) -> String {
    let matters = |letter: &char| !letter.is_whitespace() && !matches!(letter, '_' | '-' | '#');
    name.chars().filter(matters).flat_map(char::to_lowercase).collect()
}

/// The runs of letters in a name, in lower case. A capital after a small letter starts another.
pub(super) fn words(name: &str) -> Vec<String> {
    let letters: Vec<_> = name.chars().collect();
    let is_one_word = |a: &char, b: &char| {
        a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase())
    };
    let words = letters.chunk_by(is_one_word).filter(|run| run[0].is_alphabetic());
    words.map(|word| word.iter().flat_map(|letter| letter.to_lowercase()).collect()).collect()
}

/// `list` has spaces between its words.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(super) fn any_among(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

/// Quotes names for a message.
pub(super) fn list(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    shortened(names.into_iter().map(|name| format!("{:?}", name.as_ref())))
}
