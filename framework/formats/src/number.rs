//! Numbers as text.

/// The room that [`seven_digits`] needs, which is more than it fills.
pub const ROOM: usize = 24;

/// 10^(6 − e) for each decimal exponent e from −46.
const SCALES: [f64; 86] = falling_powers(52);
/// 10^(5 − e) for each decimal exponent e from −100.
const WIDE_SCALES: [f64; 201] = falling_powers(105);

/// The powers of ten from 10^`first` down, of which most are above one.
const fn falling_powers<const N: usize>(first: usize) -> [f64; N] {
    let (mut scales, mut index, mut power) = ([1.0; N], 0, 1.0);
    while index <= first {
        scales[first - index] = power;
        if first + index < N {
            scales[first + index] = 1.0 / power;
        }
        (index, power) = (index + 1, power * 10.0);
    }
    scales
}

/// Writes seven significant digits, which is what an `f32` holds, and gives their length.
/// Like C's `%#.7g`, it uses an exponent only for very large and very small values.
#[inline]
pub fn seven_digits(value: f32, out: &mut [u8; ROOM]) -> usize {
    if !value.is_finite() || value == 0.0 {
        let word = special(f64::from(value));
        out[..word.len()].copy_from_slice(word.as_bytes());
        return word.len();
    }
    let size = f64::from(value.abs());
    // 1233/4096 is log₁₀ 2, so this is the decimal exponent or one less.
    let guess = (((size.to_bits() >> 52) as i32 - 1023) * 1233) >> 12;
    let scaled = |exponent: i32| size * SCALES[(exponent + 46) as usize] + 0.5;
    let exponent = guess + i32::from(scaled(guess) >= 1e7);
    let digits = ascii_digits(scaled(exponent) as u32) >> 8;

    let sign = usize::from(value < 0.0);
    out[0] = b'-';
    let mut put = |at: usize, word: u64| out[sign + at..sign + at + 8].copy_from_slice(&word.to_le_bytes());
    if (-4..0).contains(&exponent) {
        let start = (1 - exponent) as usize;
        put(0, u64::from_le_bytes(*b"0.000000"));
        put(start, digits);
        return sign + start + 7;
    }
    let plain = (0..6).contains(&exponent);
    let whole = if plain { exponent as usize + 1 } else { 1 };
    put(0, digits);
    put(whole, (digits >> (8 * whole) << 8) | u64::from(b'.'));
    if plain {
        return sign + 8;
    }
    let (direction, power) = (if exponent < 0 { b'-' } else { b'+' }, exponent.unsigned_abs() as u8);
    put(8, u64::from_le_bytes([b'e', direction, b'0' + power / 10, b'0' + power % 10, 0, 0, 0, 0]));
    sign + 12
}

/// Appends C's `%13.5E`. A third digit of exponent would run into the number before, so sizes below
/// 1e-99 become zero, and those from 1e100 take more room.
#[inline]
pub fn push_scientific(value: f64, out: &mut Vec<u8>) {
    let size = value.abs();
    if size < 1e-99 {
        return out.extend_from_slice(b"  0.00000E+00");
    } else if !size.is_finite() {
        return out.extend(format!("{:>13}", special(value).to_uppercase()).bytes());
    } else if size >= 9.999995e99 {
        return out.extend(format!(" {value:.5E}").replace('E', "E+").bytes());
    }
    // 78913/2¹⁸ is log₁₀ 2, so this is the decimal exponent or one less.
    let guess = (((size.to_bits() >> 52) as i32 - 1023) * 78_913) >> 18;
    let scaled = |exponent: i32| size * WIDE_SCALES[(exponent + 100) as usize] + 0.5;
    let exponent = guess + i32::from(scaled(guess) >= 1e6);
    let [_, _, first, a, b, c, d, e] = ascii_digits(scaled(exponent) as u32).to_le_bytes();
    let (sign, direction) = (if value < 0.0 { b'-' } else { b' ' }, if exponent < 0 { b'-' } else { b'+' });
    let power = exponent.unsigned_abs() as u8;
    out.extend_from_slice(&[
        b' ',
        sign,
        first,
        b'.',
        a,
        b,
        c,
        d,
        e,
        b'E',
        direction,
        b'0' + power / 10,
        b'0' + power % 10,
    ]);
}

/// Eight decimal digits in a word, the first in its lowest byte. All the divisions of a step
/// share one multiplication.
#[inline]
fn ascii_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | (u64::from(number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((pairs - 10 * tens) << 8) | 0x3030_3030_3030_3030
}

fn special(value: f64) -> &'static str {
    match value {
        0.0 => "0",
        f64::INFINITY => "inf",
        f64::NEG_INFINITY => "-inf",
        _ => "nan",
    }
}

/// Appends the shortest text that reads back as the same value.
pub fn push_exact<F: zmij::Float + Into<f64> + Copy>(value: F, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = if value.into().is_finite() { buffer.format_finite(value) } else { special(value.into()) };
    out.extend_from_slice(text.as_bytes());
}

/// For people: at most `digits` significant digits, with no trailing zeros.
pub fn rounded(value: f64, digits: usize) -> String {
    if !value.is_finite() || value == 0.0 {
        return special(value).to_owned();
    }
    let value: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if (1e-4..1e9).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// A finite number as people type it, with a Unicode minus or Fortran's `D` exponent too.
pub fn parse(text: &str) -> Option<f64> {
    let unusual = || {
        text.contains(['−', 'D', 'd'])
            .then(|| text.replace('−', "-").replace(['D', 'd'], "e").parse().ok())?
    };
    text.parse().ok().or_else(unusual).filter(|value: &f64| value.is_finite())
}

/// The numbers in a word from columns of fixed width. For an exponent of three digits Fortran drops the
/// `E`, as in `1.0-100`, and C the blank before a minus, as in `1.0E-99-1.0E-100`.
pub fn fixed_width(word: &str) -> Option<Vec<f64>> {
    let (mut values, mut rest) = (Vec::new(), word);
    loop {
        let mut signs = rest.match_indices(['-', '+']).map(|(at, _)| at);
        let Some(at) = signs.find(|&at| rest[..at].ends_with(|c: char| c.is_ascii_digit())) else {
            values.push(parse(rest)?);
            return Some(values);
        };
        let (first, after) = rest.split_at(at);
        if !first.contains(['E', 'e', 'D', 'd']) {
            values.push(
                parse(&format!("{first}e{after}")).filter(|_| first.contains('.') && after.len() == 4)?,
            );
            return Some(values);
        }
        values.push(parse(first)?);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(value: f32) -> String {
        let mut room = [0; ROOM];
        let length = seven_digits(value, &mut room);
        String::from_utf8(room[..length].to_vec()).unwrap()
    }

    #[test]
    fn seven_digits_agree_with_the_standard_library() {
        let edges =
            (-44..38).flat_map(|e| [10f32.powi(e).next_down(), 10f32.powi(e), 10f32.powi(e).next_up()]);
        let sweep = (1..u32::MAX).step_by(4099).map(f32::from_bits);
        for value in edges.chain(sweep).filter(|value| value.is_finite()) {
            let (ours, right): (f64, f64) =
                (text(value).parse().unwrap(), format!("{value:.6e}").parse().unwrap());
            // An exact tie may round either way.
            let distance = |rounded: f64| (rounded - f64::from(value)).abs();
            assert!(distance(ours) <= distance(right) * (1.0 + 1e-6), "{value:e} became {}", text(value));
        }
    }

    #[test]
    fn scientific_agrees_with_the_standard_library() {
        let scientific = |value: f64| {
            let mut out = Vec::new();
            push_scientific(value, &mut out);
            String::from_utf8(out).unwrap()
        };
        let edges =
            (-98..99).flat_map(|e| [1.0, 0.9999994, 0.9999996, -1.0000001].map(|x| x * 10f64.powi(e)));
        let sweep = (1e-99f64.to_bits()..9e99f64.to_bits()).step_by(12_345_678_901_237).map(f64::from_bits);
        for value in edges.chain(sweep) {
            let right = format!("{value:.5E}");
            let (digits, exponent) = right.split_once('E').unwrap();
            assert_eq!(scientific(value), format!("{digits:>9}E{:+03}", exponent.parse::<i32>().unwrap()));
        }
        assert_eq!(
            [-0.0, -1e-100, -9.999996e99, f64::NAN].map(scientific),
            ["  0.00000E+00", "  0.00000E+00", " -1.00000E+100", "          NAN"]
        );
    }

    #[test]
    fn crowded_columns_are_read() {
        assert_eq!(fixed_width("-0.25-100"), Some(vec![-0.25e-100]));
        assert_eq!(fixed_width("1.5+101"), Some(vec![1.5e101]));
        assert_eq!(fixed_width("1.0D-99-2.0E-100-3.0E-101"), Some(vec![1e-99, -2e-100, -3e-101]));
        for word in ["1.0-2.5", "1.0-10", "1-100", "1.0E-", "1.0E-10-", "*****"] {
            assert_eq!(fixed_width(word), None, "{word}");
        }
    }

    #[test]
    fn layout_follows_c() {
        let values = [-35.98123, 0.001234567, 1234567.0, 1e-5, 0.0, f32::NAN];
        assert_eq!(
            values.map(text),
            ["-35.98123", "0.001234567", "1.234567e+06", "1.000000e-05", "0", "nan"]
        );
    }
}
