//! A type reads back from its own spelling, and a number means what Rust's parser says.

#![no_main]

use stevo_plugin::value::{Origin, Type, Value, parse_scalar, trim};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(ty) = text.parse::<Type>() {
        assert_eq!(ty.to_string().parse().as_ref(), Ok(&ty));
        assert_eq!(format!(" {}\n", text.to_ascii_uppercase()).parse().as_ref(), Ok(&ty));
        assert!(!ty.required().is_optional());
    }
    let bare = trim(text).replace('_', "");
    if let Ok(Value::Int(number)) = parse_scalar(&Type::Int, text, Origin::Input) {
        assert_eq!(bare.parse(), Ok(number));
        assert_eq!(parse_scalar(&Type::Float, text, Origin::Input), Ok(Value::Float(number as f64)));
    }
    if let Ok(Value::Float(number)) = parse_scalar(&Type::Float, text, Origin::Input)
        && number.is_finite()
    {
        for write in [stevo_syntax::float::go, stevo_syntax::float::go_json, stevo_syntax::float::python] {
            assert_eq!(write(number).parse::<f64>().map(f64::to_bits), Ok(number.to_bits()));
        }
    }
});
