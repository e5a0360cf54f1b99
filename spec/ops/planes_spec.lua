require("spec.cases").describe("planes")
