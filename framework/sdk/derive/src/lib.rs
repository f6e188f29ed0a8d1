//! `#[derive(Params)]` and `#[derive(Choice)]`. Use them through `consort_sdk`, which documents them.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Expr, ExprLit, Field, Lit, Meta, parse_macro_input};

#[proc_macro_derive(Params, attributes(param))]
pub fn derive_params(input: TokenStream) -> TokenStream {
    params(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

#[proc_macro_derive(Choice)]
pub fn derive_choice(input: TokenStream) -> TokenStream {
    choice(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn params(input: &DeriveInput) -> syn::Result<Tokens> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(input, "Params needs a struct with named fields"));
    };
    let declarations = data.fields.iter().map(declaration).collect::<syn::Result<Vec<_>>>()?;
    let fields: Vec<_> = data.fields.iter().filter_map(|field| field.ident.as_ref()).collect();
    let keys: Vec<_> = fields.iter().map(|field| field.unraw().to_string()).collect();
    let name = &input.ident;
    Ok(quote! {
        impl ::consort_sdk::Params for #name {
            fn parameters() -> Vec<::consort_sdk::manifest::Parameter> {
                vec![#(#declarations),*]
            }
        }
        impl ::consort_sdk::Param for #name {
            fn kind() -> ::consort_sdk::manifest::Kind {
                ::consort_sdk::manifest::Kind::Record { members: <Self as ::consort_sdk::Params>::parameters() }
            }
            fn from_value(mut value: ::consort_sdk::Value) -> ::consort_sdk::Result<Self> {
                Ok(Self { #(#fields: value.extract(#keys)?),* })
            }
            fn into_value(self) -> ::consort_sdk::Value {
                ::consort_sdk::Value::map([#((#keys, ::consort_sdk::Param::into_value(self.#fields))),*])
            }
        }
    })
}

fn declaration(field: &Field) -> syn::Result<Tokens> {
    let ident = field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "Params needs named fields"))?;
    let (name, kind, help) = (ident.unraw().to_string(), &field.ty, help(&field.attrs));
    if help.is_empty() {
        return Err(Error::new_spanned(ident, "give it a doc comment: that is its help"));
    }
    let mut settings = Vec::new();
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("param")) {
        attribute.parse_nested_meta(|meta| {
            let key = meta.path.require_ident()?;
            settings.push(match key.to_string().as_str() {
                "changeable" => quote!(.changeable()),
                "unit" | "min" | "max" | "above" => {
                    let value: Expr = meta.value()?.parse()?;
                    quote!(.#key(#value))
                }
                "default" => {
                    let value: Expr = meta.value()?.parse()?;
                    quote!(.default_to::<#kind>(#value))
                }
                _ => return Err(meta.error("expected unit, default, min, max, above or changeable")),
            });
            Ok(())
        })?;
    }
    Ok(quote!(::consort_sdk::manifest::Parameter::of::<#kind>(#name, #help) #(#settings)*))
}

/// The first paragraph of a doc comment, as one line.
fn help(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
        _ => None,
    });
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

fn choice(input: &DeriveInput) -> syn::Result<Tokens> {
    let variants: Vec<_> = match &input.data {
        Data::Enum(data) if data.variants.iter().all(|variant| variant.fields.is_empty()) => {
            data.variants.iter().map(|variant| &variant.ident).collect()
        }
        _ => return Err(Error::new_spanned(input, "Choice needs an enum whose variants hold no data")),
    };
    let words: Vec<_> = variants.iter().map(|variant| snake_case(&variant.to_string())).collect();
    let name = &input.ident;
    Ok(quote! {
        impl ::consort_sdk::Param for #name {
            fn kind() -> ::consort_sdk::manifest::Kind {
                ::consort_sdk::manifest::Kind::Choice { options: vec![#(#words.to_owned()),*] }
            }
            fn from_value(value: ::consort_sdk::Value) -> ::consort_sdk::Result<Self> {
                match <String as ::consort_sdk::Param>::from_value(value)?.as_str() {
                    #(#words => Ok(Self::#variants),)*
                    other => Err(::consort_sdk::Error::unknown("choice", other, [#(#words),*])),
                }
            }
            fn into_value(self) -> ::consort_sdk::Value {
                ::consort_sdk::Value::Text(match self { #(Self::#variants => #words),* }.to_owned())
            }
        }
    })
}

fn snake_case(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !words.is_empty() {
            words.push('_');
        }
        words.extend(letter.to_lowercase());
    }
    words
}
