//! The I/O-free, heap-free core of the Resplet Redis clients.
