// Stands in for the global that node-redis expects.
export { Buffer } from "buffer";
