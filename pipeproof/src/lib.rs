//! A translation validator for software pipelining.
