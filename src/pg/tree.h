// Walking and rewriting PostgreSQL's expression trees with lambdas.
#pragma once

#include "pg/compat.h"

namespace journal::pg {

// Calls `visit(Node*)` on every node, parents first.
template <class Visit>
void each_node(Node* tree, Visit visit) {
  struct Walk {
    static bool step(Node* node, void* visitor) {
      if (node == nullptr) return false;
      (*static_cast<Visit*>(visitor))(node);
      return expression_tree_walker(node, tree_callback(step), visitor);
    }
  };
  Walk::step(tree, &visit);
}

// The same for a tree that is parsed but not yet analysed.
template <class Visit>
void each_raw_node(Node* tree, Visit visit) {
  struct Walk {
    static bool step(Node* node, void* visitor) {
      if (node == nullptr) return false;
      (*static_cast<Visit*>(visitor))(node);
      return raw_expression_tree_walker(node, tree_callback(step), visitor);
    }
  };
  Walk::step(tree, &visit);
}

// A copy in which each node is replaced by `rewrite(copy of the node)`, children first.
template <class Rewrite>
Node* rewritten(Node* tree, Rewrite rewrite) {
  struct Walk {
    static Node* step(Node* node, void* rewriter) {
      if (node == nullptr) return nullptr;
      return (*static_cast<Rewrite*>(rewriter))(
          expression_tree_mutator(node, tree_callback(step), rewriter));
    }
  };
  return Walk::step(tree, &rewrite);
}

// Calls `visit(Oid)` on each function that this one node calls.
template <class Visit>
void each_function(Node* node, Visit visit) {
  check_functions_in_node(
      node,
      [](Oid function, void* visitor) {
        (*static_cast<Visit*>(visitor))(function);
        return false;
      },
      &visit);
}

template <class T>
Node* as_node(T* node) {
  return reinterpret_cast<Node*>(node);
}

template <class T>
Expr* as_expr(T* node) {
  return reinterpret_cast<Expr*>(node);
}

template <class... Nodes>
List* list_of(Nodes*... nodes) {
  List* list = NIL;
  ((list = lappend(list, nodes)), ...);
  return list;
}

}  // namespace journal::pg
