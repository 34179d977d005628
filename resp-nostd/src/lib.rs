//! A RESP2 and RESP3 parser, encoder and slot hasher that needs no heap.
