require("spec.cases").describe("products")
