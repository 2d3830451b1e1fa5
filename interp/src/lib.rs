//! Runs functions.
