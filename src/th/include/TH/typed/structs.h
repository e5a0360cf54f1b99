/* The structs of one class. */
typedef struct TH_STORAGE {
    TH_STORAGE_FIELDS(real)
} TH_STORAGE;

typedef struct TH_TENSOR {
    TH_TENSOR_FIELDS(TH_STORAGE)
} TH_TENSOR;
