CLUDA_FUNCTION item_t compute_item(PARAMETERS, item_t e) {
${code.output}
    return e;
}

