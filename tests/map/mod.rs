//! `stevo map`.
