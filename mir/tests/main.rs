//! The reader, on files that need no other tool.

mod files;
mod refusals;
mod twins;
