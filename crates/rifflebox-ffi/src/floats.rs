//! The processor's mode for floats.
//!
//! XLA's threads flush subnormal numbers to zero, as do those of a program built with
//! `-ffast-math`. That would change our results, and a pool that starts there would inherit it.

/// IEEE 754's default mode on this thread, until it is dropped.
pub(crate) struct StandardFloats(Mode);

impl StandardFloats {
    pub(crate) fn enter() -> Self {
        Self(swap(STANDARD))
    }
}

impl Drop for StandardFloats {
    fn drop(&mut self) {
        swap(self.0);
    }
}

type Mode = u64;
const STANDARD: Mode = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

#[cfg(target_arch = "x86_64")]
fn swap(mode: Mode) -> Mode {
    let (new, mut old) = (mode as u32, 0u32);
    // SAFETY: the mode is the one that Rust assumes, or the host's own as we return to it.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new, options(nostack));
    }
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn swap(mode: Mode) -> Mode {
    let old: Mode;
    // SAFETY: the mode is the one that Rust assumes, or the host's own as we return to it.
    unsafe {
        std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) mode, options(nostack));
    }
    old
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap(mode: Mode) -> Mode {
    mode
}
