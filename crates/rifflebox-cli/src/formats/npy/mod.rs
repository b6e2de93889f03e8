//! NumPy's `.npy` files of floats, or of quantised integers.

mod header;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rifflebox::{Device, f16};

use crate::input::Input;
use crate::memory;
use crate::messages::show;
use crate::operand::Operand;
use crate::progress::Progress;
use header::Header;

/// How much is read at a time: whole numbers of any width, and few enough to stay in the cache.
const CHUNK_BYTES: usize = 1 << 16;

pub(crate) struct Array {
    pub(crate) shape: Vec<usize>,
    /// In elements.
    pub(crate) strides: Vec<isize>,
    values: Values,
}

enum Values {
    F16(Vec<f16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    I8(Vec<i8>),
    U8(Vec<u8>),
    I16(Vec<i16>),
    U16(Vec<u16>),
}

impl Array {
    /// `-` stands for standard input.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let name = Input::name_of(path);
        if path == "-" {
            return Self::parse(&mut io::stdin().lock(), || None).context(name);
        }
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        let bytes_left = || {
            let length = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
            length.checked_sub((&file).stream_position().ok()?)
        };
        Self::parse(&mut &file, bytes_left).context(name)
    }

    /// `bytes_left` gives `None` for a pipe.
    fn parse(reader: &mut dyn Read, bytes_left: impl Fn() -> Option<u64>) -> Result<Self> {
        let header =
            Header::read(reader).context("it has no valid .npy header, as numpy.save writes")?;
        let body = Body { reader, shape: &header.shape, length: bytes_left() };
        let values = match header.descr.as_str() {
            Some("<f2") => Values::F16(body.read(f16::from_le_bytes)?),
            Some(">f2") => Values::F16(body.read(f16::from_be_bytes)?),
            Some("<f4") => Values::F32(body.read(f32::from_le_bytes)?),
            Some(">f4") => Values::F32(body.read(f32::from_be_bytes)?),
            Some("<f8") => Values::F64(body.read(f64::from_le_bytes)?),
            Some(">f8") => Values::F64(body.read(f64::from_be_bytes)?),
            Some("|i1" | "<i1") => Values::I8(body.read(i8::from_le_bytes)?),
            Some("|u1" | "<u1") => Values::U8(body.read(u8::from_le_bytes)?),
            Some("<i2") => Values::I16(body.read(i16::from_le_bytes)?),
            Some(">i2") => Values::I16(body.read(i16::from_be_bytes)?),
            Some("<u2") => Values::U16(body.read(u16::from_le_bytes)?),
            Some(">u2") => Values::U16(body.read(u16::from_be_bytes)?),
            other => bail!(
                "it holds {}, but must hold floats of 2, 4 or 8 bytes, or integers of 1 or 2",
                other.map_or("records".into(), show)
            ),
        };
        Ok(Self { strides: header.strides(), shape: header.shape, values })
    }

    pub(crate) fn on(&self, device: &Device) -> rifflebox::Result<Operand<'_>> {
        let Self { shape, strides, values } = self;
        match values {
            Values::F16(values) => Operand::strided(values, shape, strides, device),
            Values::F32(values) => Operand::strided(values, shape, strides, device),
            Values::F64(values) => Operand::strided(values, shape, strides, device),
            Values::I8(values) => Operand::strided(values, shape, strides, device),
            Values::U8(values) => Operand::strided(values, shape, strides, device),
            Values::I16(values) => Operand::strided(values, shape, strides, device),
            Values::U16(values) => Operand::strided(values, shape, strides, device),
        }
    }
}

/// What follows the header.
struct Body<'a> {
    reader: &'a mut dyn Read,
    shape: &'a [usize],
    /// In bytes, where it is known before reading.
    length: Option<u64>,
}

impl Body<'_> {
    fn read<T, const SIZE: usize>(self, decode: impl Fn([u8; SIZE]) -> T) -> Result<Vec<T>> {
        let Self { reader, shape, length } = self;
        ensure!(!shape.contains(&0), "its shape is {shape:?}, so it is empty");
        let claim = format!("its header claims {shape:?} numbers of {SIZE} bytes");
        let cut_short = |held: u64| anyhow!("it is cut short: {claim}, but {held} bytes follow");
        let claimed = shape.iter().try_fold(SIZE, |bytes, &extent| bytes.checked_mul(extent));
        let claimed = claimed.with_context(|| format!("{claim}, too large for any file"))?;
        if let Some(held) = length.filter(|&held| held < claimed as u64) {
            return Err(cut_short(held));
        }
        let mut values = Vec::new();
        let has_room = memory::attempt(|| values.try_reserve_exact(claimed / SIZE)).is_ok();
        ensure!(has_room, "{claim}, which do not fit in memory");

        let mut progress = Progress::bar("reading", claimed);
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        for start in (0..claimed).step_by(CHUNK_BYTES) {
            let wanted = CHUNK_BYTES.min(claimed - start);
            chunk.clear();
            if reader.take(wanted as u64).read_to_end(&mut chunk)? < wanted {
                return Err(cut_short((start + chunk.len()) as u64));
            }
            values.extend(chunk.as_chunks().0.iter().map(|&bytes| decode(bytes)));
            progress.advance(wanted);
        }
        ensure!(
            reader.take(1).read_to_end(&mut chunk)? == 0,
            "{claim}, but more follows: if several heads were saved in it, stack them into one"
        );
        Ok(values)
    }
}
