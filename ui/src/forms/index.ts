/** Import this only from a module that is loaded lazily, since its libraries are large. */

export type { FormSource } from './fields';
export { SchemaForm } from './SchemaForm';
export { useSchemaForm, withFallbacks } from './useSchemaForm';
