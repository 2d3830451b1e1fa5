//! Proves or refutes.
