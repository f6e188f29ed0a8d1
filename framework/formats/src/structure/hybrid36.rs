//! Hybrid-36: PDB numbers that outgrow their columns go on from 9999 to A000, and from ZZZZ to a000.

pub fn decode(field: &str, width: u32) -> Option<i64> {
    if !field.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return field.parse().ok();
    }
    let block = 36i64.pow(width - 1);
    let value = i64::from_str_radix(field, 36).ok().filter(|_| field.len() == width as usize)?;
    let lower = if field.starts_with(char::is_lowercase) { 26 * block } else { 0 };
    Some(value - 10 * block + 10i64.pow(width) + lower)
}

pub fn encode(value: i64, width: u32) -> Option<String> {
    if value < 10i64.pow(width) {
        return Some(value.to_string()).filter(|text| text.len() <= width as usize);
    }
    let (block, beyond) = (36i64.pow(width - 1), value - 10i64.pow(width));
    let code = beyond % (26 * block) + 10 * block;
    let digits = (0..width).rev().map(|place| char::from_digit((code / 36i64.pow(place) % 36) as u32, 36));
    let text: String = digits.collect::<Option<_>>()?;
    match beyond / (26 * block) {
        0 => Some(text.to_uppercase()),
        1 => Some(text),
        _ => None,
    }
}
