//! The macros that declare the API. The doc comments inside them are the manual's text, so they speak to a script's
//! author.

/// Makes the `Item` for one parameter or field.
macro_rules! item {
    ($name:ident: $type:ty $(, $doc:literal)*) => {
        $crate::declare::Item {
            name: $crate::declare::unraw(stringify!($name)),
            type_name: <$type as $crate::value::convert::Typed>::type_name,
            doc: concat!($($doc),*),
        }
    };
}

/// Declares a constant that lists functions. Each body gives a `Result` of the declared type.
///
/// The functions of `ks` name the variables that hold the `Context` and the `Catalog`:
///
/// ```text
/// functions! { FUNCTIONS, (context, catalog);
///     /// Gives the script's arguments.
///     fn args() -> Vec<String> { Ok(context.arguments().to_vec()) }
/// }
/// ```
///
/// The members of a class name the variable that holds the object, and then any for the `Context`. A method starts with
/// `fn`, and a field with `let`:
///
/// ```text
/// functions! { FRAME, (this: FrameRef);
///     /// Gives the address of the frame's next instruction.
///     let pc() -> Address { Ok(this.item.pc) }
/// }
/// ```
macro_rules! functions {
    ($list:ident, $variables:tt; $(
        $(#[doc = $doc:literal])*
        $kind:ident $name:ident ($($parameter:ident: $type:ty),* $(,)?) -> $returns:ty $body:block
    )*) => {
        pub(in crate::functions) const $list: &[$crate::declare::Function] = &[$($crate::declare::Function {
            name: $crate::declare::unraw(stringify!($name)),
            doc: concat!($($doc),*),
            is_field: functions!(@is_field $kind),
            parameters: &[$($crate::declare::item!($parameter: $type)),*],
            returns: <$returns as $crate::value::convert::Typed>::type_name,
            run: |call| {
                functions!(@bind call, $variables);
                call.check_argument_count()?;
                $(let $parameter: $type = call.take_argument()?;)*
                // The closure is what a `return` or a `?` in the body leaves.
                #[allow(clippy::redundant_closure_call)]
                let result: $crate::error::Result<$returns> = (|| $body)();
                result.map($crate::value::convert::IntoValue::into_value)
            },
        },)*];
    };
    (@is_field fn) => { false };
    (@is_field let) => { true };
    (@bind $call:ident, ($context:ident, $catalog:ident)) => {
        #[allow(unused_variables)]
        let ($context, $catalog) = ($call.context, $call.catalog);
    };
    (@bind $call:ident, ($this:ident: $type:ty, $context:ident)) => {
        let ($context, $this): (_, $type) = ($call.context, $call.take_object()?);
    };
    (@bind $call:ident, ($this:ident: $type:ty)) => {
        let $this: $type = $call.take_object()?;
    };
}

/// Declares a table of options, as a struct in which every field is an `Option`. The string is its name in the manual.
macro_rules! options {
    ($(#[doc = $doc:literal])* struct $struct:ident = $name:literal {
        $($(#[doc = $field_doc:literal])* $field:ident: $type:ty,)*
    }) => {
        #[derive(Default)]
        pub(in crate::functions) struct $struct {
            $($field: Option<$type>,)*
        }

        impl $struct {
            pub const TABLE: $crate::declare::Table = $crate::declare::Table {
                name: $name,
                doc: concat!($($doc),*),
                is_options: true,
                extends: None,
                fields: &[$($crate::declare::item!($field: $type $(, $field_doc)*)),*],
            };
        }

        $crate::value::convert::conversion! { $struct = $name }

        impl $crate::value::FromValue for $struct {
            fn from_value(value: $crate::value::Value) -> $crate::error::Result<Self> {
                let mut given = $crate::declare::OptionValues::new(value, &Self::TABLE)?;
                Ok(Self { $($field: given.take($crate::declare::unraw(stringify!($field)))?,)* })
            }
        }
    };
}

/// Declares a table that a function gives, as a struct. The string is its name in the manual.
///
/// With `extends field: Other`, the struct has that one more field, whose own fields a script finds in this table.
macro_rules! record {
    ($(#[doc = $doc:literal])* struct $struct:ident = $name:literal $(extends $base_field:ident: $base:ident)? {
        $($(#[doc = $field_doc:literal])* $field:ident: $type:ty,)*
    }) => {
        pub(in crate::functions) struct $struct {
            $($field: $type,)*
            $($base_field: $base,)?
        }

        impl $struct {
            pub const TABLE: $crate::declare::Table = $crate::declare::Table {
                name: $name,
                doc: concat!($($doc),*),
                is_options: false,
                extends: record!(@name_of $($base)?),
                fields: &[$($crate::declare::item!($field: $type $(, $field_doc)*)),*],
            };

            fn into_fields(self) -> $crate::value::Fields {
                #[allow(unused_mut)]
                let mut fields = vec![$((
                    $crate::declare::unraw(stringify!($field)).into(),
                    $crate::value::convert::IntoValue::into_value(self.$field),
                ),)*];
                $(fields.extend(self.$base_field.into_fields());)?
                fields
            }
        }

        $crate::value::convert::conversion! {
            $struct = $name, into |record| $crate::value::Value::Table(record.into_fields())
        }
    };
    (@name_of) => { None };
    (@name_of $base:ident) => { Some($base::TABLE.name) };
}

pub(crate) use {functions, item, options, record};
