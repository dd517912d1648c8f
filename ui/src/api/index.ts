export { api, ApiError, isUnanswered, type Schemas } from './client';
export { serverNow } from './clock';
export { ExactNumber, isJsonObject, parseJson, readJsonObject, stringifyJson, type JsonObject } from './json';
export { consoleUrl, currentNamespace, DEFAULT_NAMESPACE } from './namespace';
export { useRefusal, type Permission } from './roles';
