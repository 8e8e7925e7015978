//! The `#[tool]` attribute. It leaves the author's function as it is and adds a type of the same
//! name that describes it; the logic lives in `pooka-plugin-sdk`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, ExprLit, FnArg, ItemFn, Lit, LitStr, Meta, Pat, Result, Type};

/// Makes a function a tool. See the `pooka-plugin-sdk` crate for an example.
///
/// Options: `read_only`, and `name = "..."` for a name other than the function's.
#[proc_macro_attribute]
pub fn tool(
    attribute: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("read_only") {
            options.read_only = true;
        } else if meta.path.is_ident("name") {
            options.name = Some(meta.value()?.parse()?);
        } else {
            return Err(meta.error("expected `read_only` or `name = \"...\"`"));
        }
        Ok(())
    });
    syn::parse_macro_input!(attribute with parser);
    let function = syn::parse_macro_input!(item as ItemFn);
    expand(options, function).unwrap_or_else(Error::into_compile_error).into()
}

#[derive(Default)]
struct Options {
    read_only: bool,
    name: Option<LitStr>,
}

fn expand(options: Options, mut function: ItemFn) -> Result<TokenStream> {
    let signature = &mut function.sig;
    if let Some(keyword) = signature.asyncness {
        return Err(Error::new_spanned(keyword, "a tool is not async; its host calls just block"));
    }
    if !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(&signature.generics, "a tool cannot be generic"));
    }
    let ident = signature.ident.clone();
    let description = doc_text(&function.attrs);
    if description.is_empty() {
        return Err(Error::new_spanned(ident, "add a doc comment: the model chooses tools by it"));
    }
    let (fields, values): (Vec<_>, Vec<_>) =
        signature.inputs.iter_mut().map(argument).collect::<Result<Vec<_>>>()?.into_iter().unzip();

    let name = options.name.map_or_else(|| ident.unraw().to_string(), |name| name.value());
    let read_only = options.read_only;
    let visibility = &function.vis;
    Ok(quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #ident {}

        const _: () = {
            #[derive(::pooka_plugin_sdk::serde::Deserialize, ::pooka_plugin_sdk::schemars::JsonSchema)]
            #[serde(crate = "::pooka_plugin_sdk::serde", deny_unknown_fields)]
            #[schemars(crate = "::pooka_plugin_sdk::schemars")]
            struct __Arguments { #(#fields),* }

            impl ::pooka_plugin_sdk::Tool for #ident {
                const NAME: &'static str = #name;
                const DESCRIPTION: &'static str = #description;
                const READ_ONLY: bool = #read_only;

                fn input_schema() -> ::pooka_plugin_sdk::serde_json::Value {
                    ::pooka_plugin_sdk::glue::schema::<__Arguments>()
                }

                #[allow(unused_variables)]
                fn call(arguments: &str) -> ::pooka_plugin_sdk::Outcome {
                    let __arguments: __Arguments = ::pooka_plugin_sdk::glue::parse(arguments)?;
                    ::pooka_plugin_sdk::IntoOutcome::into_outcome(#ident(#(#values),*))
                }
            }
        };
    })
}

/// Gives a parameter's field in the arguments struct and the expression that passes it on.
/// Attributes move to the field, as Rust allows no doc comment on a parameter.
fn argument(input: &mut FnArg) -> Result<(TokenStream, TokenStream)> {
    let FnArg::Typed(parameter) = input else {
        return Err(Error::new_spanned(input, "a tool is a free function, without `self`"));
    };
    let Pat::Ident(pattern) = &*parameter.pat else {
        return Err(Error::new_spanned(&parameter.pat, "give this argument a plain name"));
    };
    let name = &pattern.ident;
    let attributes = std::mem::take(&mut parameter.attrs);
    let (owned, value) = match &*parameter.ty {
        Type::Reference(reference) => {
            let target = &reference.elem;
            (quote!(::std::boxed::Box<#target>), quote!(&__arguments.#name))
        }
        other => (quote!(#other), quote!(__arguments.#name)),
    };
    Ok((quote!(#(#attributes)* #name: #owned), value))
}

fn doc_text(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
        _ => None,
    });
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}
