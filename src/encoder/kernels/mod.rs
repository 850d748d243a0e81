//! The arithmetic of a forward pass, on SIMD instructions chosen at run time.
//!
//! Every step works on one token or one text at a time, in a fixed order, so a result does not
//! depend on what else is in the batch.

/// Declares a function whose body is compiled for each instruction set, with `$isa` naming it.
macro_rules! simd_fn {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$life:lifetime>(
        $isa:ident, $($arg:ident: $type:ty),* $(,)?
    ) $body:block) => {
        $(#[$doc])*
        $vis fn $name<$life>($($arg: $type),*) {
            struct Call<$life> { $($arg: $type),* }
            impl rten_simd::SimdOp for Call<'_> {
                type Output = ();
                #[inline(always)]
                fn eval<I: rten_simd::Isa>(self, $isa: I) {
                    let Self { $($arg),* } = self;
                    $body
                }
            }
            rten_simd::SimdOp::dispatch(Call { $($arg),* })
        }
    };
}

/// Repeats a block for each index, so that a tile stays in registers at any optimisation level.
macro_rules! unroll {
    ($index:ident in [$($value:literal),*] $body:block) => {
        $({ let $index: usize = $value; $body })*
    };
}

pub mod attention;
pub mod curves;
pub mod linear;
mod portable;
pub mod rows;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod vnni;

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

/// Every row's length is a multiple of this, so no loop has a remainder to handle.
pub const ROW_MULTIPLE: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Reusable working memory that starts on a cache line, so that no vector load straddles two.
#[derive(Default)]
pub struct Buffer<T> {
    lines: Vec<CacheLine>,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// The first `len` elements, which keep whatever they held.
    pub fn take(&mut self, len: usize) -> &mut [T] {
        let lines = (len * size_of::<T>()).div_ceil(size_of::<CacheLine>());
        if self.lines.len() < lines {
            self.lines.resize(lines, CacheLine::zeroed());
        }
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..len]
    }

    fn as_slice(&self) -> &[T] {
        bytemuck::cast_slice(&self.lines)
    }
}
