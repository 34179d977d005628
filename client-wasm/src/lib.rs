//! A Redis client for web pages.
