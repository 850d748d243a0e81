//! Tests through the real binary and the real model, in one executable to link once.

mod agent;
mod classify;
mod durability;
mod encoder;
mod eval;
mod learn;
mod library;
mod report;
mod route;
mod serve;
mod support;
