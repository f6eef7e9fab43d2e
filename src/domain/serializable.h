// The class library's serialization protocol, as far as copying between domains needs it.
#pragma once
#include "vm/exception.h"

typedef enum { ON_SERIALIZING, ON_SERIALIZED, ON_DESERIALIZING, ON_DESERIALIZED, CALLBACK_COUNT } SerializationCallback;

// Exceptions always are, and are copied field by field.
bool type_is_serializable(Type *type);
// Whether the type implements ISerializable.
bool type_serializes_itself(Type *type);
bool field_is_serialized(const Field *field);
// Whether run_callbacks or finish_deserialization would call anything.
bool type_has_callbacks(Type *type);

// These leave an exception pending and fail if managed code throws.
[[nodiscard]] bool run_callbacks(Object *object, SerializationCallback callback);
// Calls GetObjectData. Gives the names and values as one array, in pairs, and the type that the copy is to have.
Array *get_object_data(Object *object, Type **type);
[[nodiscard]] bool set_object_data(Object *object, const Array *pairs);
// Whether the type implements IObjectReference, and so only stands in for an object. The second is NULL on failure.
bool type_is_stand_in(Type *type);
Object *get_real_object(Object *stand_in);
[[nodiscard]] bool finish_deserialization(Object *object);
