//! The pipeliner's steps, each by itself.

mod dependences;
mod expansion;
mod files;
mod lean;
