//! Values larger than RAM: a photo goes to the server, and an update comes from it.

use core::convert::Infallible;
use core::fmt;

use crc::{CRC_32_ISO_HDLC, Crc};
use embassy_futures::yield_now;
use heapless::String;
use resplet_embassy::{Client, Error, Event, StreamError, Upload};

use crate::{BUFFER_SIZE, Console};

const ORDERS: &str = "greenhouse:orders";
const REPORTS: &str = "greenhouse:reports";
const PHOTO: &str = "greenhouse:photo";
const UPDATE: &str = "greenhouse:update";

/// That of a square grey picture in the PGM format, with one byte for each pixel.
const PHOTO_HEADER: &[u8] = b"P5 1024 1024 255\n";
const PHOTO_SIDE: usize = 1024;
const PHOTO_LEN: usize = PHOTO_HEADER.len() + PHOTO_SIDE * PHOTO_SIDE;

static CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// The simulated camera and flash cannot fail. Real ones would put their error here.
type Outcome = Result<Report, StreamError<Infallible>>;

pub async fn follow<C: Console>(redis: Client<'_>) -> Result<Infallible, Error> {
    let mut orders = redis.subscribe(ORDERS).await?;
    let mut buffer = [0; BUFFER_SIZE];
    loop {
        let outcome = match orders.next::<String<6>>().await {
            Ok(Event::Message(order)) if order == "photo" => send_photo(redis, &mut buffer).await,
            Ok(Event::Message(order)) if order == "update" => take_update(redis, &mut buffer).await,
            Ok(Event::Message(_)) | Err(Error::Decode(_)) => Ok(Report::UnknownOrder),
            // Whoever gave an order that was missed gets no report, and gives it again.
            Ok(Event::Gap | Event::Dropped(_)) => continue,
            Err(error) => return Err(error),
        };
        let report = outcome.unwrap_or_else(Report::Failed);
        C::print(format_args!("{report}"));
        redis.publish(REPORTS, format_args!("{report}")).await?;
    }
}

async fn send_photo(redis: Client<'_>, buffer: &mut [u8]) -> Outcome {
    let read_camera = async |offset, piece: &mut [u8]| {
        for (offset, byte) in (offset..).zip(piece) {
            *byte = photo_byte(offset);
        }
        Ok(())
    };
    let set = redis.set(PHOTO, Upload::of_len(PHOTO_LEN));
    set.upload(buffer, read_camera).await?;
    Ok(Report::PhotoSent)
}

/// A test pattern stands in for a camera.
fn photo_byte(offset: usize) -> u8 {
    match offset.checked_sub(PHOTO_HEADER.len()) {
        Some(pixel) => ((pixel / PHOTO_SIDE) ^ (pixel % PHOTO_SIDE)) as u8,
        None => PHOTO_HEADER[offset],
    }
}

async fn take_update(redis: Client<'_>, buffer: &mut [u8]) -> Outcome {
    let mut checksum = CHECKSUM.digest();
    let write_flash = async |piece: &[u8]| {
        checksum.update(piece);
        // A real board would wait here for its flash to take the piece.
        yield_now().await;
        Ok(())
    };
    let len = redis.get(UPDATE).download(buffer, write_flash).await?;
    let crc = checksum.finalize();
    Ok(len.map_or(Report::NoUpdate, |len| Report::UpdateTaken { len, crc }))
}

enum Report {
    PhotoSent,
    UpdateTaken { len: u64, crc: u32 },
    NoUpdate,
    UnknownOrder,
    Failed(StreamError<Infallible>),
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PhotoSent => write!(f, "sent a photo of {PHOTO_LEN} bytes"),
            Self::UpdateTaken { len, crc } => {
                write!(f, "took an update of {len} bytes with CRC-32 {crc:08x}")
            }
            Self::NoUpdate => write!(f, "{UPDATE} is not set"),
            Self::UnknownOrder => f.write_str("an order must be `photo` or `update`"),
            Self::Failed(error) => write!(f, "the order failed: {error}"),
        }
    }
}
