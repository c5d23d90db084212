SERVER_PACKAGES += libnats libcrypto
