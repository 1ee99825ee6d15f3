//! The JSON that upnotch and the player exchange. It may hold `NaN`, and its texts may hold any bytes.

use std::fmt::{self, Display, Write};

/// A byte that is no valid UTF-8 travels as the lone surrogate with this number added.
const SURROGATE_BASE: u32 = 0xdc00;

#[derive(Clone, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    /// The digits stay text, since they may fit only an `i128` or only a `u128`.
    Int(String),
    Float(f64),
    Text(Vec<u8>),
    List(Vec<Json>),
    Map(Vec<(String, Json)>),
}

impl Json {
    pub fn parse(text: &[u8]) -> Json {
        Parser { text, at: 0 }.value()
    }

    pub fn text(text: &str) -> Json {
        Json::Text(text.as_bytes().to_vec())
    }

    pub fn int(number: impl Display) -> Json {
        Json::Int(number.to_string())
    }

    pub fn map(fields: Vec<(&str, Json)>) -> Json {
        Json::Map(fields.into_iter().map(|(key, value)| (key.to_string(), value)).collect())
    }

    pub fn get(&self, key: &str) -> &Json {
        match self {
            Json::Map(fields) => fields.iter().find(|field| field.0 == key).map_or(&Json::Null, |field| &field.1),
            _ => &Json::Null,
        }
    }

    pub fn items(&self) -> &[Json] {
        match self {
            Json::List(items) => items,
            _ => &[],
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Json::Text(bytes) => std::str::from_utf8(bytes).unwrap_or(""),
            _ => "",
        }
    }

    pub fn number(&self) -> f64 {
        match self {
            Json::Int(digits) => digits.parse().unwrap_or(0.0),
            Json::Float(number) => *number,
            _ => 0.0,
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Json::Bool(true))
    }
}

impl Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Json::Null => out.write_str("null"),
            Json::Bool(value) => write!(out, "{value}"),
            Json::Int(digits) => out.write_str(digits),
            Json::Float(number) => out.write_str(&format!("{number:?}").replace("inf", "Infinity")),
            Json::Text(bytes) => write_text(bytes, out),
            Json::List(items) => {
                out.write_char('[')?;
                for (place, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", if place > 0 { "," } else { "" })?;
                }
                out.write_char(']')
            }
            Json::Map(fields) => {
                out.write_char('{')?;
                for (place, (key, value)) in fields.iter().enumerate() {
                    write!(out, "{}{}:{value}", if place > 0 { "," } else { "" }, Json::text(key))?;
                }
                out.write_char('}')
            }
        }
    }
}

fn write_text(mut bytes: &[u8], out: &mut fmt::Formatter) -> fmt::Result {
    out.write_char('"')?;
    while !bytes.is_empty() {
        let valid = std::str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len);
        for character in String::from_utf8_lossy(&bytes[..valid]).chars() {
            match character {
                '"' | '\\' | '\0'..='\x1f' => write!(out, "\\u{:04x}", character as u32)?,
                _ => out.write_char(character)?,
            }
        }
        if let Some(&stray) = bytes.get(valid) {
            write!(out, "\\u{:04x}", SURROGATE_BASE + stray as u32)?;
        }
        bytes = &bytes[bytes.len().min(valid + 1)..];
    }
    out.write_char('"')
}

/// Reads only what upnotch has written, so it does not look for errors.
struct Parser<'a> {
    text: &'a [u8],
    at: usize,
}

impl Parser<'_> {
    fn value(&mut self) -> Json {
        self.skip_separators();
        let start = self.at;
        self.at += 1;
        match self.text[start] {
            b'"' => Json::Text(self.rest_of_text()),
            b'[' => Json::List(self.values_until(b']')),
            b'{' => {
                let mut parts = self.values_until(b'}').into_iter();
                Json::Map(std::iter::from_fn(|| Some((parts.next()?.as_str().to_string(), parts.next()?))).collect())
            }
            _ => {
                while !b",]} \n".contains(&self.text[self.at]) {
                    self.at += 1;
                }
                match &*String::from_utf8_lossy(&self.text[start..self.at]) {
                    "null" => Json::Null,
                    "true" => Json::Bool(true),
                    "false" => Json::Bool(false),
                    word if word.contains(['.', 'e', 'N', 'I']) => Json::Float(word.parse().unwrap()),
                    digits => Json::Int(digits.to_string()),
                }
            }
        }
    }

    fn skip_separators(&mut self) {
        while b",: \n".contains(&self.text[self.at]) {
            self.at += 1;
        }
    }

    fn values_until(&mut self, closer: u8) -> Vec<Json> {
        let mut values = Vec::new();
        self.skip_separators();
        while self.text[self.at] != closer {
            values.push(self.value());
            self.skip_separators();
        }
        self.at += 1;
        values
    }

    fn next_byte(&mut self) -> u8 {
        self.at += 1;
        self.text[self.at - 1]
    }

    fn rest_of_text(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        loop {
            match self.next_byte() {
                b'"' => return bytes,
                b'\\' => match self.next_byte() {
                    b'u' => self.push_escaped(&mut bytes),
                    b'n' => bytes.push(b'\n'),
                    b'r' => bytes.push(b'\r'),
                    b't' => bytes.push(b'\t'),
                    b'b' => bytes.push(8),
                    b'f' => bytes.push(12),
                    other => bytes.push(other),
                },
                other => bytes.push(other),
            }
        }
    }

    fn push_escaped(&mut self, bytes: &mut Vec<u8>) {
        let mut code = self.hexadecimal();
        if (0xd800..SURROGATE_BASE).contains(&code) && self.text[self.at..].starts_with(b"\\ud") {
            self.at += 2;
            code = 0x10000 + ((code & 0x3ff) << 10) + (self.hexadecimal() & 0x3ff);
        }
        match char::from_u32(code) {
            Some(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            None => bytes.push(code as u8),
        }
    }

    fn hexadecimal(&mut self) -> u32 {
        (0..4).fold(0, |code, _| code * 16 + (self.next_byte() as char).to_digit(16).unwrap())
    }
}
