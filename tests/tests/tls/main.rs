//! `rediss://`, through the device's connector and the host's, against real servers.

mod clients;
mod hosted;
mod impostors;
mod on_chip;
mod pki;
mod records;
mod trust;
