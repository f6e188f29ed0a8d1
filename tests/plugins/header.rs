//! `consort.h` against the Rust definitions, as assertions for the C compiler.

use std::ffi::c_void;
use std::mem::offset_of;

use consort_abi::*;

use crate::harness::{ROOT, Sandbox};

/// How C spells a type.
trait InC {
    fn spelt() -> String;
}

macro_rules! spelt {
    ($($own:ty => $name:literal),* $(,)?) => {$(
        impl InC for $own {
            fn spelt() -> String { $name.into() }
        }
    )*};
}

spelt! {
    () => "void", c_void => "void", bool => "bool", u8 => "uint8_t", u32 => "uint32_t", u64 => "uint64_t", i64 => "int64_t",
    usize => "size_t", f64 => "double", Status => "ConsortStatus", Handle => "ConsortHandle", HostRef => "const ConsortHost *",
}

impl<T: InC> InC for *const T {
    fn spelt() -> String {
        format!("{} const *", T::spelt())
    }
}

impl<T: InC> InC for *mut T {
    fn spelt() -> String {
        format!("{} *", T::spelt())
    }
}

impl<T: InC, const N: usize> InC for [T; N] {
    fn spelt() -> String {
        format!("{}[{N}]", T::spelt())
    }
}

/// A function that may be null.
impl<T: InC> InC for Option<T> {
    fn spelt() -> String {
        T::spelt()
    }
}

macro_rules! functions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<R: InC, $first: InC, $($rest: InC),*> InC for unsafe extern "C" fn($first, $($rest),*) -> R {
            fn spelt() -> String {
                format!("{} (*)({})", R::spelt(), [$first::spelt(), $($rest::spelt()),*].join(", "))
            }
        }
        functions!($($rest)*);
    };
}

functions!(A B C D E F);

fn type_of<S, T: InC>(_: fn(&S) -> &T) -> String {
    T::spelt()
}

/// It does not compile if a member is left out.
macro_rules! structs {
    ($($own:ident => $name:literal: $($member:ident)*;)*) => {
        spelt!($($own => $name),*);
        fn layouts() -> Vec<Vec<String>> {
            vec![$({
                let _ = |$own { $($member: _),* }: $own| ();
                let mut claims = vec![format!("sizeof({}) == {}", $name, size_of::<$own>())];
                $(
                    let (member, kind) = (stringify!($member), type_of(|own: &$own| &own.$member));
                    claims.push(format!("offsetof({}, {member}) == {}", $name, offset_of!($own, $member)));
                    claims.push(format!("__builtin_types_compatible_p(__typeof__((({} *)0)->{member}), {kind})", $name));
                )*
                claims
            }),*]
        }
    };
}

structs! {
    RawStr => "ConsortStr": data len;
    RawTime => "ConsortTime": low high;
    RawValue => "ConsortValue": kind element bits data data_len items item_count;
    Reply => "ConsortReply": receiver send;
    RawView => "ConsortView": buffer element rank offset shape strides;
    Task => "ConsortTask": data run;
    RawArgument => "ConsortArgument": buffer access data data_len;
    RawLaunch => "ConsortLaunch": kernel blocks threads shared_bytes arguments argument_count;
    HostTable => "ConsortHost": environment last_error log progress cancelled should_yield parallel_for read_text read_bytes
        buffer_create buffer_host buffer_device buffer_peek buffer_clear buffer_mark release compile kernel launch
        graph_begin graph_end graph_launch synchronize extension;
    PluginTable => "ConsortPlugin": abi_major abi_minor size describe create configure contents field absorb advance command
        save load destroy extension;
    MemoryExtension => "ConsortMemory": estimate;
    RawMatrix => "ConsortMatrix": buffer rows columns transposed;
    LinearAlgebraTable => "ConsortLinearAlgebra": multiply eigensolve;
    Parcel => "ConsortParcel": rank offset bytes;
    RanksTable => "ConsortRanks": join send receive start_exchange finish_exchange;
}

/// Read from the source, so that a new one cannot be forgotten.
fn constants(source: &str) -> Vec<String> {
    let claims = source.lines().filter_map(|line| {
        let (name, rest) = line.trim().strip_prefix("pub const ")?.split_once(": ")?;
        let value = rest.split_once(" = ")?.1.trim_start_matches("Self(").trim_end_matches([')', ';']);
        let is_flag = name == "BOOL" && value == element::BOOL.to_string();
        let is_number = value.parse::<u32>().is_ok() && name != "REVISION";
        is_number.then(|| format!("CONSORT_{} == {value}", if is_flag { "FLAG" } else { name }))
    });
    let others = [("ABI_MAJOR", VERSION[0]), ("ABI_MINOR", VERSION[1]), ("UPDATE", access::UPDATE)];
    claims.chain(others.map(|(name, value)| format!("CONSORT_{name} == {value}"))).collect()
}

pub fn the_header_is_in_step(sandbox: Sandbox) {
    let files = crate::scripts::files(&ROOT.join("framework/abi/src"), "rs");
    let source: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    assert_eq!(layouts().len(), source.matches("#[repr(C)]").count());
    let claims = [layouts().concat(), constants(&source)].concat();
    let assertions: String = claims.iter().map(|claim| format!("_Static_assert({claim}, \"\");\n")).collect();
    sandbox.write("claims.c", format!("#include \"consort.h\"\n{assertions}"));
    super::compile(&sandbox, "claims.c", "-std=c11 -Wall -Wextra -Werror");
    sandbox.write("plus.c", "#include \"consort.h\"\n");
    super::compile(&sandbox, "plus.c", "-xc++ -Wall -Wextra -pedantic -Werror");

    let header = std::fs::read_to_string(ROOT.join("framework/abi/consort.h")).unwrap();
    for (name, revision) in [LINEAR_ALGEBRA, RANKS, (MemoryExtension::NAME, MemoryExtension::REVISION)] {
        assert!(header.contains(&format!("\"{name}\", revision {revision}.")), "{name}");
    }
}
