//! From CEL's syntax tree to nodes, with every field and function checked.

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::{IdedExpr, Value as Cel};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{RowBuf, did_you_mean};
use regex::Regex;

use super::LIBRARY;
use super::node::{Call, Node, Shortcut};
use super::operation::Operation;

/// The names that stand before a function's, as in `math.round(x)`.
const NAMESPACES: [&str; 3] = ["math", "strings", "optional"];

pub fn compile(tree: &IdedExpr, fields: &[String]) -> Result<Node> {
    let child = |tree| compile(tree, fields);
    if let Some(name) = dotted_name(&tree.expr).filter(|name| fields.contains(name)) {
        return field(&name, fields);
    }
    Ok(match &tree.expr {
        Expr::Ident(name) => field(name, fields)?,
        Expr::Call(CallExpr { func_name, target: None, args }) => match (&**func_name, &args[..]) {
            ("field", [IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }]) => {
                field(name.inner(), fields)?
            }
            (operators::LOGICAL_NOT, [operand]) => Node::Not(child(operand)?.into()),
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => Node::Logic(
                func_name == operators::LOGICAL_OR,
                [child(left)?, child(right)?].into(),
            ),
            (operators::CONDITIONAL, [condition, then, otherwise]) => {
                Node::Conditional([child(condition)?, child(then)?, child(otherwise)?].into())
            }
            _ => call(tree, fields)?,
        },
        _ => call(tree, fields)?,
    })
}

fn field(name: &str, fields: &[String]) -> Result<Node> {
    fields.iter().position(|field| field == name).map(Node::Field).ok_or_else(|| {
        Error::fatal(format_args!("the input has no field `{name}`{}", did_you_mean(name, fields)))
    })
}

fn dotted_name(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) if !select.test => {
            Some(format!("{}.{}", dotted_name(&select.operand.expr)?, select.field))
        }
        _ => None,
    }
}

/// Hands the top of a tree to the library, with its operands compiled. What is constant is worked
/// out now, so that its errors show before the run.
fn call(tree: &IdedExpr, fields: &[String]) -> Result<Node> {
    let mut expression = tree.clone();
    let mut operands = Vec::new();
    let is_namespace = |tree: &&mut IdedExpr| matches!(&tree.expr, Expr::Ident(it) if NAMESPACES.contains(&&**it) && !fields.contains(it));
    let children: Vec<&mut IdedExpr> = match &mut expression.expr {
        Expr::Call(call) => {
            check_function(&call.func_name)?;
            let target = call.target.as_deref_mut().filter(|target| !is_namespace(target));
            target.into_iter().chain(&mut call.args).collect()
        }
        Expr::Select(select) => vec![&mut select.operand],
        Expr::List(list) => list.elements.iter_mut().collect(),
        // A macro's body has variables of its own, so the library gets it whole.
        _ => {
            operands = fields_in(tree, fields)?;
            Vec::new()
        }
    };
    for child in children {
        let name = format!("operand{}", operands.len());
        operands.push((name.clone(), compile(child, fields)?));
        child.expr = Expr::Ident(name);
    }
    let call = Call { shortcut: shortcut(&expression.expr, &operands)?, expression, operands };
    let is_constant = call.operands.iter().all(|operand| matches!(operand.1, Node::Constant(_)));
    let node = Node::Call(call.into());
    if !is_constant {
        return Ok(node);
    }
    Ok(Node::Constant(node.evaluate(RowBuf::of(()).rows().row(0))?.into_cel()?))
}

fn fields_in(tree: &IdedExpr, fields: &[String]) -> Result<Vec<(String, Node)>> {
    let references = tree.references();
    references.functions().into_iter().try_for_each(check_function)?;
    let mut used = Vec::new();
    for variable in references.variables() {
        let before = used.len();
        let starts_so = |name: &&String| name.split('.').next() == Some(variable);
        for name in fields.iter().filter(starts_so) {
            used.push((name.clone(), field(name, fields)?));
        }
        if used.len() == before && !NAMESPACES.contains(&variable) {
            field(variable, fields)?;
        }
    }
    Ok(used)
}

fn check_function(name: &str) -> Result {
    let is_operator = name.starts_with(['_', '!', '-']) || name.contains('@');
    let in_namespace = |namespace| LIBRARY.function(&format!("{namespace}.{name}")).is_some();
    if is_operator || LIBRARY.function(name).is_some() || NAMESPACES.into_iter().any(in_namespace) {
        return Ok(());
    }
    let common = [
        "contains",
        "startsWith",
        "endsWith",
        "matches",
        "size",
        "lowerAscii",
        "upperAscii",
        "trim",
        "split",
        "replace",
        "substring",
        "int",
        "double",
        "string",
        "timestamp",
        "duration",
    ];
    Err(Error::fatal(format_args!("there is no function `{name}`{}", did_you_mean(name, common))))
}

fn shortcut(expression: &Expr, operands: &[(String, Node)]) -> Result<Shortcut> {
    Ok(match (expression, operands) {
        (Expr::Select(select), _) if !select.test => Shortcut::Select(select.field.clone()),
        (Expr::Call(call), [_, (_, second)]) => match (&*call.func_name, second) {
            ("matches", Node::Constant(Cel::String(pattern))) => {
                Shortcut::Matches(Regex::new(pattern)?)
            }
            (operators::IN, Node::Constant(Cel::List(items))) => Shortcut::IsIn(items.to_vec()),
            (operators::INDEX, Node::Constant(Cel::String(name))) => {
                Shortcut::Select(name.to_string())
            }
            (name, _) => Operation::named(name).map_or(Shortcut::None, Shortcut::Binary),
        },
        _ => Shortcut::None,
    })
}
