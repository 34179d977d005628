//! JSON as an argument and as a reply, beside `serde_json`.

use resplet_core::args;
use resplet_embassy::{BoundedJson, DecodeError, FromReply, Item, Json};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Reading {
    place: heapless::String<64>,
    total: u64,
    mean: Option<f64>,
}

fn decode<T: DeserializeOwned>(text: &[u8]) -> Result<T, DecodeError> {
    let value = BoundedJson::<T, 512>::feed(&mut Default::default(), Item::whole(text))?;
    Ok(value.unwrap().0)
}

#[test]
fn any_text_survives_however_it_is_escaped() {
    let mut rng = fastrand::Rng::with_seed(1);
    let characters: Vec<_> = "\"\\/\n\0[{ud83é€😀𝄞".chars().collect();
    for _ in 0..2000 {
        let place: String = (0..rng.usize(..12))
            .map(|_| *rng.choice(&characters).unwrap())
            .collect();
        let reading = Reading {
            place: place.as_str().try_into().unwrap(),
            total: rng.u64(..),
            mean: rng.bool().then(|| f64::from(rng.i32(..)) / 8.0),
        };
        let mut text = [0; 512];
        let len = args::render(&Json(&reading), 0, &mut text).unwrap();
        assert_eq!(
            serde_json::from_slice(&text[..len]).ok().as_ref(),
            Some(&reading)
        );
        assert_eq!(decode(&text[..len]), Ok(reading));

        let escaped: String = place
            .encode_utf16()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect();
        let twice = format!(
            r#"["{escaped}", {}]"#,
            serde_json::to_string(&place).unwrap()
        );
        assert_eq!(decode(twice.as_bytes()), Ok([place.clone(), place]));
    }
}

#[test]
fn unknown_fields_are_skipped_whatever_they_hold() {
    let text = br#"{"a":["\\",{"b":"\"}"},-1.5e3,null], "place":"x", "c":"\\\"", "total":1}"#;
    assert_eq!(decode::<Reading>(text).map(|reading| reading.total), Ok(1));
}

#[test]
fn an_error_says_where_the_text_went_wrong() {
    let fault = |offset| Some(DecodeError::Json { offset });
    let text = br#"{"place":"\ud83d\ude00","total":-1}"#;
    assert_eq!(decode::<Reading>(text).err(), fault(32));
    assert_eq!(decode::<u32>(b"1 2").err(), fault(1));
    assert_eq!(decode::<u32>(b"").err(), fault(0));
    assert_eq!(decode::<String>(br#""\ud83d\ude00"#).err(), fault(13));
    assert_eq!(decode::<String>(br#""\ud83d""#).err(), fault(1));
    assert_eq!(
        decode::<Reading>(&[b'['; 500]),
        Err(DecodeError::JsonTooDeep)
    );
    assert_eq!(
        decode::<u32>(&[b' '; 513]),
        Err(DecodeError::TooLarge { size: 513 })
    );
}

#[test]
fn damaged_text_never_panics_and_never_gives_another_value() {
    let mut rng = fastrand::Rng::with_seed(2);
    let sound = br#"{"place":"a\n\ud83d\ude00\\","x":[1,{"y":"\""}],"total":12,"mean":1.5}"#;
    for _ in 0..20_000 {
        let mut text = sound.to_vec();
        for _ in 0..rng.usize(1..4) {
            text[rng.usize(..sound.len())] = *rng.choice(sound).unwrap();
        }
        let ours = decode::<Reading>(&text);
        if let Ok(reading) = serde_json::from_slice::<Reading>(&text) {
            assert_eq!(ours, Ok(reading), "{}", text.escape_ascii());
        }
    }
}

#[test]
fn neither_direction_allocates() {
    let counted = allocation_counter::measure(|| {
        let reading: Reading = decode(br#"{"place":"a\tb","total":1,"mean":0.5}"#).unwrap();
        assert_eq!(args::render(&Json(reading), 0, &mut [0; 64]), Ok(37));
    });
    assert_eq!(counted.count_total, 0);
}
