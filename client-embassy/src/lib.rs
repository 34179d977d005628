//! An async Redis client for microcontrollers that needs no heap.
