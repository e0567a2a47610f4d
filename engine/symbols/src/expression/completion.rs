//! Completes the name at the end of an unfinished expression. It evaluates nothing.

use std::rc::Rc;

use super::containers;
use super::semantics::registers::RegisterNames;
use super::semantics::resolver::Resolver;
use super::syntax::parser::Parser;
use crate::base::spelling::is_word;
use crate::dwarf::index::scope::Scope;
use crate::program::Program;
use crate::types::layout;

/// Lists the names that could finish the last name in `text`. After `.` or `->` they are members.
pub(crate) fn complete(program: &Rc<Program>, scope: Scope, text: &str, registers: &RegisterNames) -> Vec<Rc<str>> {
    let (before, word) = text.split_at(text.trim_end_matches(is_word).len());
    let resolver = Resolver::new(containers::typing(program), scope, None);
    let mut names = match before.strip_suffix('.').or(before.strip_suffix("->")) {
        Some(record) => members_of_last_operand(&resolver, record, registers).unwrap_or_default(),
        None => resolver.names_in_scope(),
    };
    names.retain(|name| name.starts_with(word));
    names
}

/// Lists the members of the operand at the end of `text`, which is its longest tail that is a postfix expression.
fn members_of_last_operand(resolver: &Resolver, text: &str, registers: &RegisterNames) -> Option<Vec<Rc<str>>> {
    let may_be_in_operand = |letter| is_word(letter) || "[]()$.->:*".contains(letter);
    let starts = text.char_indices().rev().take_while(|&(_, letter)| may_be_in_operand(letter));
    let parse_from =
        |(start, _): (usize, char)| Parser::new(resolver.clone(), &text[start..], registers).ok()?.whole_postfix().ok();
    let operand = starts.filter_map(parse_from).last()?;
    layout::declared_names(resolver.program().types(), operand.ty.pointee().unwrap_or(&operand.ty)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expression::semantics::registers::no_registers;
    use crate::testing::object;

    #[test]
    fn the_last_operand_decides_what_is_offered() {
        let offered = |text| complete(&object("values.elf"), Scope::GLOBAL, text, &no_registers).join(" ");
        assert_eq!(offered("1 + gre"), "greeting");
        assert_eq!(offered("2*head.next->r"), "real raw");
        assert_eq!(offered("nothing."), "");
    }
}
