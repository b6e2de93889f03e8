//! NumPy's `.npy` files of floats, or of quantised integers.

mod header;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rifflebox::{Device, Element, f16};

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
    values: Box<dyn Values>,
}

/// A vector of any type that a file may hold.
trait Values {
    fn on(
        &self,
        shape: &[usize],
        strides: &[isize],
        device: &Device,
    ) -> rifflebox::Result<Operand<'_>>;
}

impl<T: Element> Values for Vec<T> {
    fn on(
        &self,
        shape: &[usize],
        strides: &[isize],
        device: &Device,
    ) -> rifflebox::Result<Operand<'_>> {
        Operand::new(self, shape, strides, device)
    }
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
        let descr = header.descr.as_str();
        let is_big_endian = descr.is_some_and(|descr| descr.starts_with('>'));
        let body = Body { reader, shape: &header.shape, length: bytes_left(), is_big_endian };
        let values = match descr {
            Some("<f2" | ">f2") => body.read(f16::from_le_bytes)?,
            Some("<f4" | ">f4") => body.read(f32::from_le_bytes)?,
            Some("<f8" | ">f8") => body.read(f64::from_le_bytes)?,
            Some("|i1" | "<i1") => body.read(i8::from_le_bytes)?,
            Some("|u1" | "<u1") => body.read(u8::from_le_bytes)?,
            Some("<i2" | ">i2") => body.read(i16::from_le_bytes)?,
            Some("<u2" | ">u2") => body.read(u16::from_le_bytes)?,
            other => bail!(
                "it holds {}, but must hold floats of 2, 4 or 8 bytes, or integers of 1 or 2",
                other.map_or("records".into(), show)
            ),
        };
        Ok(Self { strides: header.strides(), shape: header.shape, values })
    }

    pub(crate) fn on(&self, device: &Device) -> rifflebox::Result<Operand<'_>> {
        self.values.on(&self.shape, &self.strides, device)
    }
}

/// What follows the header.
struct Body<'a> {
    reader: &'a mut dyn Read,
    shape: &'a [usize],
    /// In bytes, where it is known before reading.
    length: Option<u64>,
    is_big_endian: bool,
}

impl Body<'_> {
    fn read<T: Element, const SIZE: usize>(
        self,
        decode: impl Fn([u8; SIZE]) -> T,
    ) -> Result<Box<dyn Values>> {
        let Self { reader, shape, length, is_big_endian } = self;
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
            if is_big_endian {
                chunk.chunks_exact_mut(SIZE).for_each(<[u8]>::reverse);
            }
            values.extend(chunk.as_chunks().0.iter().map(|&bytes| decode(bytes)));
            progress.advance(wanted);
        }
        ensure!(
            reader.take(1).read_to_end(&mut chunk)? == 0,
            "{claim}, but more follows: if several heads were saved in it, stack them into one"
        );
        Ok(Box::new(values))
    }
}
