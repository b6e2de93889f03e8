//! `librifflebox`: what `rifflebox-ffi` exports, as a shared library.

use rifflebox_ffi as _;
