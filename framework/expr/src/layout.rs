//! The elements that a program runs over, and where its slots' values lie.

use consort_sdk::ElementType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Domain {
    pub counts: [usize; 3],
    pub periodic: [bool; 3],
}

impl Domain {
    pub fn size(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn indices(&self, element: usize) -> [usize; 3] {
        let [_, ny, nz] = self.counts;
        [element / nz / ny, element / nz % ny, element % nz]
    }
}

/// Strides count values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub element: ElementType,
    pub counts: [usize; 3],
    pub strides: [usize; 3],
}

impl Layout {
    /// Elements in order, `stride` apart.
    pub fn even(element: ElementType, counts: [usize; 3], stride: usize) -> Self {
        Self { element, counts, strides: [counts[1] * counts[2] * stride, counts[2] * stride, stride] }
    }

    pub fn size(&self) -> usize {
        self.counts.iter().product()
    }

    /// The distance from each element to the next, if it is always the same.
    pub fn stride(&self) -> Option<usize> {
        let stride = (0..3).rfind(|&axis| self.counts[axis] > 1).map_or(1, |axis| self.strides[axis]);
        let even = Self::even(self.element, self.counts, stride);
        (0..3)
            .all(|axis| self.counts[axis] <= 1 || self.strides[axis] == even.strides[axis])
            .then_some(stride)
    }

    /// The values from its first to its last.
    pub fn span(&self) -> usize {
        if self.size() == 0 {
            0
        } else {
            1 + (0..3).map(|k| (self.counts[k] - 1) * self.strides[k]).sum::<usize>()
        }
    }
}

/// Why a checked store was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    NotANumber,
    Infinite,
    OutOfRange,
}

/// A refused store. The first is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Misfit {
    pub element: usize,
    pub store: usize,
    pub flaw: Flaw,
}
