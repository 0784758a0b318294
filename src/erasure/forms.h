// An event's erased form: its data and meta without the personal parts.
//
// These change the event in place, into the current memory context, and raise UNSTABLE_SCHEMA if
// the form is NULL, does not fit its schema, or changes when it is erased again.
#pragma once

#include "fold/fold.h"

namespace journal::erasure {

// False if neither its type nor any that it reads as has an erased form.
//
// An event of an old type keeps that type if its own erased form leaves nothing for later types to
// erase. Otherwise it becomes the type that did the erasing, since an upcast cannot be undone.
bool erase_data(fold::Owner& owner, catalog::Kind& kind, store::Event& event);

// What define_meta calls erased, compiled into the current memory context.
class MetaForm {
 public:
  explicit MetaForm(const catalog::Kind& kind);
  // False if there is no such form.
  bool erase(fold::Owner& owner, store::Event& event) const;

 private:
  fold::Expression* expression_ = nullptr;
  const schema::Schema* schema_;
};

}  // namespace journal::erasure
