apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: http
    - name: http-prom
      port: 8080
      targetPort: http-prom
