//! A pair in the form in which guarded and staged pipelines are proved.

use crate::predication::if_convert;
use crate::staging::promote_staging_buffers;
use crate::{Analysis, Function};

/// The two with their branches if-converted, and AFTER's staging buffers in variables. If these
/// agree, so do `before` and `after`. Blocks and values keep their numbers.
pub fn straightened(before: &Function, after: &Function) -> [Function; 2] {
    let [before, after] =
        [before, after].map(|it| if_convert(&Analysis::new(it)).unwrap_or_else(|| it.clone()));
    let promoted = promote_staging_buffers(&Analysis::new(&before), &Analysis::new(&after));
    [before, promoted.unwrap_or(after)]
}
